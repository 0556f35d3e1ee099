#include "orchard_controller.h"

#include <string.h>

#define SILENCE_MS 90
#define LINK_LOST_MS 250
#define MAX_LIFETIME_MS 500
#define STATUS_PERIOD_MS 20
#define FLOW_PERIOD_MS 100
#define ARM_CYCLE_MS 100 /* a shorter break is a loose contact, not a hand on the switch */
#define HEADLAND_MS 200  /* nor is a shorter pause a headland */
#define ROBOT_SPEED_LIFETIME_MS 250
#define HEARTBEAT_BYTES 7

static void end_session(orchard_controller *controller) {
    memset(&controller->session, 0, sizeof controller->session);
    controller->session.last_frame = UINT32_MAX;
}

void orchard_start(orchard_controller *controller, uint8_t valve_count, uint32_t now_ms, bool after_watchdog) {
    memset(controller, 0, sizeof *controller);
    controller->shut = ORCHARD_SHUT_NO_LINK;
    controller->valve_count = valve_count;
    controller->after_watchdog = after_watchdog;
    controller->now_ms = controller->status_ms = controller->flow_sent_ms = now_ms;
    end_session(controller);
}

uint16_t orchard_pins(const orchard_controller *controller) { return controller->session.valves.pins; }

static bool is_ahead(const orchard_controller *controller, uint32_t deadline_ms) {
    const uint32_t left_ms = deadline_ms - controller->now_ms;
    return left_ms > 0 && left_ms <= MAX_LIFETIME_MS;
}

static void greet(orchard_controller *controller, const orchard_packet *packet) {
    orchard_settings settings = {0};
    controller->refusal = orchard_read_hello(packet, controller->valve_count, &settings);
    controller->greeted_session = packet->session;
    controller->owes_welcome = true;
    if (controller->refusal != ORCHARD_ACCEPTED) {
        end_session(controller);
    } else if (packet->session != controller->session.id) {
        end_session(controller);
        controller->session.id = packet->session;
        controller->session.sequence = packet->sequence;
        controller->session.settings = settings;
    }
}

static void take_heartbeat(orchard_session *session, const uint8_t *in) {
    session->host_armed = in[0] == 1;
    if (session->settings.speed_source == ORCHARD_SPEED_NMEA || session->settings.speed_source == ORCHARD_SPEED_FIXED) {
        session->has_speed = true;
        session->speed_mm_s = (int16_t)orchard_get_u16(&in[1]);
        session->speed_expires_ms = orchard_get_u32(&in[3]);
    }
}

bool orchard_receive(orchard_controller *controller, uint8_t byte, orchard_result *result) {
    orchard_session *const session = &controller->session;
    orchard_packet packet;
    if (!orchard_decode(&controller->decoder, byte, &packet)) {
        return false;
    }
    if (packet.kind == ORCHARD_HELLO && packet.session != 0 && packet.payload_bytes > 0) {
        greet(controller, &packet);
        return false;
    }
    const int16_t step = (int16_t)(packet.sequence - session->sequence);
    if (session->id == 0 || packet.session != session->id || step <= 0) {
        controller->refused++;
        return false;
    }
    controller->lost = (uint16_t)(controller->lost + (uint16_t)(step - 1));
    session->sequence = packet.sequence;
    session->silent_ms = 0;
    if (packet.kind == ORCHARD_HEARTBEAT && packet.payload_bytes == HEARTBEAT_BYTES) {
        take_heartbeat(session, packet.payload);
    } else if (packet.kind == ORCHARD_PLAN && is_ahead(controller, orchard_get_u32(packet.payload)) &&
               orchard_read_plan(&packet, session->settings.nozzle_count, &session->plan)) {
        session->has_plan = true;
    } else if (packet.kind == ORCHARD_RESULT && orchard_read_result(&packet, result)) {
        const bool is_new = result->frame != session->last_frame;
        session->last_frame = result->frame;
        return is_new;
    } else {
        controller->refused++;
    }
    return false;
}

static void measure(orchard_controller *controller, const orchard_inputs *inputs, uint8_t elapsed_ms) {
    orchard_session *const session = &controller->session;
    const uint8_t source = session->settings.speed_source;
    if (source == ORCHARD_SPEED_ROBOT && inputs->has_robot_speed) {
        session->has_speed = true;
        session->speed_mm_s = inputs->robot_speed_mm_s;
        session->speed_expires_ms = controller->now_ms + ROBOT_SPEED_LIFETIME_MS;
    }
    session->has_speed = session->has_speed && is_ahead(controller, session->speed_expires_ms);
    if (source == ORCHARD_SPEED_ENCODER) {
        orchard_odometer_count(&session->odometer, &session->settings, inputs->ticks, elapsed_ms);
    } else {
        const bool reversed = source == ORCHARD_SPEED_NMEA && !inputs->forward && session->speed_mm_s > 0;
        const int16_t speed_mm_s = reversed ? (int16_t)-session->speed_mm_s : session->speed_mm_s;
        orchard_odometer_integrate(&session->odometer, &session->settings, session->has_speed, speed_mm_s, elapsed_ms);
    }
    const uint16_t paused_ms = inputs->pause ? (uint16_t)(session->paused_ms + elapsed_ms) : 0;
    session->paused_ms = paused_ms < HEADLAND_MS ? (uint8_t)paused_ms : HEADLAND_MS;
    if (paused_ms >= HEADLAND_MS) { /* a headland turn leads to new ground */
        session->odometer.behind_mm = 0;
    }
}

static uint16_t reasons_to_shut(orchard_controller *controller, const orchard_inputs *inputs) {
    orchard_session *const session = &controller->session;
    uint16_t shut = orchard_odometer_shut(&session->odometer);
    shut |= session->silent_ms >= SILENCE_MS ? ORCHARD_SHUT_LINK_SILENT : 0;
    shut |= inputs->pause ? ORCHARD_SHUT_PAUSED : 0;
    if ((shut & (ORCHARD_SHUT_LINK_SILENT | ORCHARD_SHUT_PAUSED | ORCHARD_SHUT_NO_SPEED)) ||
        !is_ahead(controller, session->plan.expires_ms)) {
        session->has_plan = false;
    }
    shut |= session->id ? 0 : ORCHARD_SHUT_NO_LINK;
    shut |= session->host_armed ? 0 : ORCHARD_SHUT_HOST_DISARMED;
    shut |= inputs->arm ? 0 : ORCHARD_SHUT_ARM_INPUT_OFF;
    shut |= session->arm_cycled ? 0 : ORCHARD_SHUT_ARM_NOT_CYCLED;
    shut |= session->has_plan ? 0 : ORCHARD_SHUT_PLAN_EXPIRED;
    return shut;
}

static void put_status(orchard_controller *controller, uint32_t position_mm, uint8_t *out) {
    orchard_session *const session = &controller->session;
    out = orchard_put_u32(out, controller->now_ms);
    out = orchard_put_u32(out, position_mm);
    out = orchard_put_u16(out, (uint16_t)session->odometer.speed_mm_s);
    out = orchard_put_u16(out, session->valves.spraying);
    out = orchard_put_u16(out, controller->shut);
    *out++ = (session->valves.saturated ? ORCHARD_NOTICE_SATURATED : 0) | (controller->after_watchdog ? ORCHARD_NOTICE_WATCHDOG_RESET : 0);
    out = orchard_put_u32(out, session->last_frame);
    out = orchard_put_u16(out, controller->decoder.damaged);
    out = orchard_put_u16(out, controller->lost);
    orchard_put_u16(out, controller->refused);
    session->valves.saturated = false;
}

/* Liquid flows for as long as the valve was open, and by the difference of its lags longer. */
static void count_flow(orchard_controller *controller, uint8_t elapsed_ms) {
    const orchard_settings *const settings = &controller->session.settings;
    uint16_t were_open = controller->counted_pins, are_open = orchard_pins(controller);
    controller->counted_pins = are_open;
    for (uint8_t nozzle = 0; nozzle < settings->nozzle_count; nozzle++, were_open >>= 1, are_open >>= 1) {
        if (were_open & 1) {
            const uint16_t lag_ms = are_open & 1 ? 0 : (uint16_t)(settings->close_lag_ms[nozzle] - settings->open_lag_ms[nozzle]);
            controller->flow_ms[nozzle] = (uint16_t)(controller->flow_ms[nozzle] + elapsed_ms + lag_ms);
        }
    }
}

/* Halfway between two statuses, so that neither waits for the other. */
static bool is_flow_due(const orchard_controller *controller) {
    return controller->session.settings.nozzle_count > 0 &&
           controller->now_ms - controller->status_ms >= STATUS_PERIOD_MS / 2 &&
           controller->now_ms - controller->flow_sent_ms >= FLOW_PERIOD_MS;
}

static uint8_t put_reply(orchard_controller *controller, uint32_t position_mm, uint8_t *reply) {
    uint8_t payload[ORCHARD_MAX_FLOW_BYTES];
    orchard_packet packet = {ORCHARD_STATUS, controller->session.id, 0, ORCHARD_STATUS_BYTES, payload};
    if (controller->owes_welcome) {
        controller->owes_welcome = false;
        packet.kind = ORCHARD_WELCOME;
        packet.session = controller->greeted_session;
        packet.payload_bytes = 3;
        payload[0] = ORCHARD_PROTOCOL_VERSION;
        payload[1] = controller->valve_count;
        payload[2] = controller->refusal;
    } else if (controller->now_ms - controller->status_ms >= STATUS_PERIOD_MS) {
        controller->status_ms = controller->now_ms;
        put_status(controller, position_mm, payload);
    } else if (is_flow_due(controller)) {
        controller->flow_sent_ms = controller->now_ms;
        packet.kind = ORCHARD_FLOW;
        packet.payload_bytes = (uint16_t)(2 * controller->session.settings.nozzle_count);
        for (uint8_t nozzle = 0; nozzle < controller->session.settings.nozzle_count; nozzle++) {
            orchard_put_u16(&payload[2 * nozzle], controller->flow_ms[nozzle]);
        }
    } else {
        return 0;
    }
    packet.sequence = ++controller->sent;
    return orchard_encode(&packet, reply);
}

uint8_t orchard_step(orchard_controller *controller, uint32_t now_ms, const orchard_inputs *inputs, uint8_t *reply) {
    orchard_session *const session = &controller->session;
    const uint8_t elapsed_ms = now_ms - controller->now_ms < 255 ? (uint8_t)(now_ms - controller->now_ms) : 255;
    controller->now_ms = now_ms;
    if (session->id) {
        session->silent_ms = (uint16_t)(session->silent_ms + elapsed_ms);
        if (session->silent_ms >= LINK_LOST_MS) {
            end_session(controller);
        }
    }
    measure(controller, inputs, elapsed_ms);
    const uint16_t arm_off_ms = inputs->arm ? 0 : (uint16_t)(session->arm_off_ms + elapsed_ms);
    session->arm_off_ms = arm_off_ms < ARM_CYCLE_MS ? (uint8_t)arm_off_ms : ARM_CYCLE_MS;
    session->arm_cycled = session->arm_cycled || (session->id && arm_off_ms >= ARM_CYCLE_MS);

    controller->shut = reasons_to_shut(controller, inputs);
    const uint32_t position_mm = orchard_odometer_position_mm(&session->odometer);
    orchard_valves_step(&session->valves, &session->settings, controller->shut ? NULL : &session->plan, position_mm,
                        (uint16_t)session->odometer.speed_mm_s, elapsed_ms);
    count_flow(controller, elapsed_ms);
    return put_reply(controller, position_mm, reply);
}
