/* The controller's end of the link, and the safety rules of docs/safety.md. No allocation and no I/O.
 *
 * Pass every received byte to orchard_receive. Call orchard_step every millisecond, send the bytes that it gives
 * you, and drive the valves from orchard_pins. Run all of that under a hardware watchdog. */
#ifndef ORCHARD_CONTROLLER_H
#define ORCHARD_CONTROLLER_H

#include "orchard_odometer.h"
#include "orchard_valves.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORCHARD_STATUS_BYTES 25
#define ORCHARD_MAX_FLOW_BYTES (2 * ORCHARD_MAX_NOZZLES) /* the longest payload that is sent */
#define ORCHARD_MAX_REPLY_BYTES (ORCHARD_MAX_FLOW_BYTES + ORCHARD_WIRE_OVERHEAD_BYTES)

typedef struct {
    bool arm;
    bool pause;
    bool forward;         /* read only for NMEA speed, which has no sign */
    bool has_robot_speed; /* robot_speed_mm_s is a new reading */
    int16_t ticks;        /* since the last step; negative in reverse */
    int16_t robot_speed_mm_s;
} orchard_inputs;

/* Everything that must not outlive a session. Id 0 is none. */
typedef struct {
    uint16_t id;
    uint16_t sequence;
    uint16_t silent_ms;
    uint8_t arm_off_ms;
    uint8_t paused_ms;
    bool host_armed;
    bool arm_cycled;
    bool has_speed;
    bool has_plan;
    int16_t speed_mm_s;
    uint32_t speed_expires_ms;
    uint32_t last_frame;
    orchard_settings settings;
    orchard_plan plan;
    orchard_odometer odometer;
    orchard_valves valves;
} orchard_session;

typedef struct {
    uint16_t shut; /* the ORCHARD_SHUT_ reasons at the last step */
    uint8_t valve_count;
    bool after_watchdog;
    bool owes_welcome;
    uint8_t refusal;
    uint16_t greeted_session;
    uint16_t sent;
    uint16_t lost;
    uint16_t refused;
    uint32_t now_ms;
    uint32_t status_ms;
    uint32_t flow_sent_ms;
    uint16_t counted_pins;
    uint16_t flow_ms[ORCHARD_MAX_NOZZLES]; /* since boot */
    orchard_session session;
    orchard_decoder decoder;
} orchard_controller;

void orchard_start(orchard_controller *controller, uint8_t valve_count, uint32_t now_ms, bool after_watchdog);
/* True when this byte completes a new frame's result, which is then in *result. */
bool orchard_receive(orchard_controller *controller, uint8_t byte, orchard_result *result);
/* Returns how many bytes of reply to send: at most ORCHARD_MAX_REPLY_BYTES, and mostly none. */
uint8_t orchard_step(orchard_controller *controller, uint32_t now_ms, const orchard_inputs *inputs, uint8_t *reply);
/* A bit for each valve to drive open. */
uint16_t orchard_pins(const orchard_controller *controller);

#ifdef __cplusplus
}
#endif
#endif
