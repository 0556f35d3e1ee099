/* Bytes to packets and back: COBS framing, a header and a CRC-32. See docs/protocol.md. */
#ifndef ORCHARD_PACKET_H
#define ORCHARD_PACKET_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ORCHARD_HEADER_BYTES 5
#define ORCHARD_CRC_BYTES 4
#define ORCHARD_MAX_PAYLOAD_BYTES 1024

/* How much of each payload is kept. The whole packet is always checked. This holds the longest plan;
 * a robot that reads every fruit defines it as ORCHARD_MAX_PAYLOAD_BYTES for all files. */
#ifndef ORCHARD_KEPT_PAYLOAD_BYTES
#define ORCHARD_KEPT_PAYLOAD_BYTES 200
#endif

typedef struct {
    uint8_t kind;
    uint16_t session;
    uint16_t sequence;
    uint16_t payload_bytes; /* as sent, which may be more than was kept */
    const uint8_t *payload; /* valid until the decoder's next byte */
} orchard_packet;

/* All zeros is a fresh decoder. */
typedef struct {
    uint8_t kept[ORCHARD_HEADER_BYTES + ORCHARD_KEPT_PAYLOAD_BYTES];
    uint32_t crc;
    uint16_t length;
    uint16_t damaged;
    uint8_t block_left;
    bool zero_follows;
    bool in_packet;
} orchard_decoder;

/* True when this byte completes a sound packet, which is then in *packet. */
bool orchard_decode(orchard_decoder *decoder, uint8_t byte, orchard_packet *packet);

/* For payloads of up to 240 bytes. Returns the bytes written to out: the payload's and this many more. */
#define ORCHARD_WIRE_OVERHEAD_BYTES (ORCHARD_HEADER_BYTES + ORCHARD_CRC_BYTES + 3)
uint8_t orchard_encode(const orchard_packet *packet, uint8_t *out);

uint16_t orchard_get_u16(const uint8_t *bytes);
uint32_t orchard_get_u32(const uint8_t *bytes);
/* These return the place after the value. */
uint8_t *orchard_put_u16(uint8_t *bytes, uint16_t value);
uint8_t *orchard_put_u32(uint8_t *bytes, uint32_t value);

#ifdef __cplusplus
}
#endif
#endif
