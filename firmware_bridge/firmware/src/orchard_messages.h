/* What the host's packets say. See docs/protocol.md. */
#ifndef ORCHARD_MESSAGES_H
#define ORCHARD_MESSAGES_H

#include "orchard_packet.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORCHARD_PROTOCOL_VERSION 1
#define ORCHARD_MAX_NOZZLES 16
#define ORCHARD_MAX_WINDOWS 32
#define ORCHARD_MAX_SPEED_MM_S 10000

enum { ORCHARD_HELLO = 1, ORCHARD_HEARTBEAT, ORCHARD_PLAN, ORCHARD_RESULT };
enum { ORCHARD_WELCOME = 0x81, ORCHARD_STATUS, ORCHARD_FLOW };
enum { ORCHARD_SPEED_NONE, ORCHARD_SPEED_ENCODER, ORCHARD_SPEED_ROBOT, ORCHARD_SPEED_NMEA, ORCHARD_SPEED_FIXED };
enum { ORCHARD_ACCEPTED, ORCHARD_REFUSED_VERSION, ORCHARD_REFUSED_NOZZLE_COUNT, ORCHARD_REFUSED_SETTINGS };
enum { ORCHARD_NOTICE_SATURATED = 1, ORCHARD_NOTICE_WATCHDOG_RESET = 2 };

/* Why the valves are held shut. */
enum {
    ORCHARD_SHUT_NO_LINK = 1,
    ORCHARD_SHUT_LINK_SILENT = 2,
    ORCHARD_SHUT_HOST_DISARMED = 4,
    ORCHARD_SHUT_ARM_INPUT_OFF = 8,
    ORCHARD_SHUT_ARM_NOT_CYCLED = 16,
    ORCHARD_SHUT_PAUSED = 32,
    ORCHARD_SHUT_NO_SPEED = 64,
    ORCHARD_SHUT_STANDSTILL = 128,
    ORCHARD_SHUT_REVERSE = 256,
    ORCHARD_SHUT_RETRACING = 512,
    ORCHARD_SHUT_PLAN_EXPIRED = 1024
};

typedef struct {
    uint8_t speed_source;
    uint16_t tick_um;
    uint16_t least_speed_mm_s;
    uint16_t full_duty_speed_mm_s;
    uint8_t least_pulse_ms;
    uint8_t nozzle_count;
    uint16_t open_lag_ms[ORCHARD_MAX_NOZZLES];
    uint16_t close_lag_ms[ORCHARD_MAX_NOZZLES];
} orchard_settings;

typedef struct {
    uint8_t nozzle;
    uint8_t dose;
    uint16_t start_mm;
    uint16_t end_mm;
} orchard_window;

typedef struct {
    uint32_t expires_ms;
    uint32_t origin_mm;
    uint8_t window_count;
    orchard_window windows[ORCHARD_MAX_WINDOWS];
} orchard_plan;

typedef struct {
    uint32_t frame;
    uint16_t age_ms;
    uint16_t width_px;
    uint16_t height_px;
    uint16_t coverage_per_10000[4];
    uint16_t found;
    bool placed;
    bool unseen;
    uint8_t camera;         /* its place among the rig's cameras, from 0 */
    uint8_t target_count;   /* those that were sent and kept */
    const uint8_t *targets; /* read them before the next byte is received */
} orchard_result;

typedef struct {
    uint16_t id;
    uint16_t box_px[4];
    uint8_t confidence_percent;
    /* Zero unless the result is placed. */
    int16_t ahead_mm;
    int16_t height_mm;
    uint16_t range_mm;
    uint16_t diameter_mm;
    bool measured;
} orchard_target;

/* Returns ORCHARD_ACCEPTED or the refusal. The payload must have a byte or more. */
uint8_t orchard_read_hello(const orchard_packet *packet, uint8_t valve_count, orchard_settings *settings);
/* These leave their output alone, and return false, unless all of the payload is sound. */
bool orchard_read_plan(const orchard_packet *packet, uint8_t nozzle_count, orchard_plan *plan);
bool orchard_read_result(const orchard_packet *packet, orchard_result *result);
/* index must be below result->target_count. */
orchard_target orchard_read_target(const orchard_result *result, uint8_t index);

#ifdef __cplusplus
}
#endif
#endif
