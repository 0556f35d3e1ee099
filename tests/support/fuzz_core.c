/* Runs under the address and undefined-behaviour sanitizers. Packets with a sound CRC but wild contents reach the
 * parsers and the arithmetic, which raw noise alone never would. Prints how many steps had a valve open. */
#include <orchard_controller.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned below(unsigned limit) { return (unsigned)rand() % limit; }
static uint8_t wild_byte(void) { return (uint8_t[]){0, 0, 1, 2, 0x7F, 0x80, 0xFF, (uint8_t)rand()}[below(8)]; }

int main(void) {
    static orchard_controller controller;
    uint32_t now_ms = UINT32_MAX - 100000;
    uint16_t session = 1, sequence = 0;
    unsigned open_steps = 0;
    orchard_start(&controller, ORCHARD_MAX_NOZZLES, now_ms, false);
    for (long round = 0; round < 300000; round++) {
        uint8_t payload[240], wire[255], reply[ORCHARD_MAX_REPLY_BYTES];
        for (unsigned at = 0; at < sizeof payload; at++) payload[at] = wild_byte();
        orchard_packet packet = {(uint8_t)(2 + below(4)), session, ++sequence, (uint16_t)below(241), payload};
        if (!controller.session.id || !below(300)) {
            packet.kind = ORCHARD_HELLO;
            packet.session = ++session;
            packet.payload_bytes = (uint16_t)(9 + 4 * below(18));
            payload[0] = 1;
            payload[1] = (uint8_t)below(6);
            for (unsigned at = 10; at < sizeof payload; at += 2) payload[at] &= below(50) ? 0 : 3;
        } else if (packet.kind == ORCHARD_HEARTBEAT && below(8)) {
            packet.payload_bytes = 7;
            payload[0] = 1;
            orchard_put_u32(&payload[3], now_ms + below(600));
        } else if (packet.kind == ORCHARD_PLAN && below(8)) {
            packet.payload_bytes = (uint16_t)(8 + 6 * below(35));
            orchard_put_u32(payload, now_ms + below(600));
            if (below(4)) orchard_put_u32(&payload[4], controller.session.odometer.whole_mm - below(1000));
            for (unsigned at = 8; at + 6 < sizeof payload; at += 6) payload[at] &= 1, payload[at + 3] &= 1, payload[at + 5] |= 2;
        }
        const uint8_t length = orchard_encode(&packet, wire);
        if (!below(10)) wire[below(length)] = wild_byte();
        orchard_result result;
        for (unsigned at = 0, noise = below(200) ? 0 : below(3000); at < length + noise; at++) {
            if (orchard_receive(&controller, at < length ? wire[at] : (uint8_t)(1 + below(255)), &result)) {
                for (uint8_t index = 0; index < result.target_count; index++) orchard_read_target(&result, index);
            }
        }
        const orchard_inputs inputs = {controller.session.arm_cycled && below(50), !below(50), below(9), below(2),
                                       (int16_t)(below(99) ? below(9) : (unsigned)rand()), (int16_t)rand()};
        orchard_step(&controller, now_ms += below(999) ? below(20) : (uint32_t)rand(), &inputs, reply);
        open_steps += orchard_pins(&controller) != 0;
    }
    printf("%u\n", open_steps);
    return 0;
}
