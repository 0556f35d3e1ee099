#include "orchard_packet.h"

#include <string.h>

#define CRC_POLYNOMIAL 0xEDB88320UL
#define CRC_OF_A_SOUND_PACKET 0x2144DF1CUL /* taken over its own CRC too */
#define LEAST_LENGTH (ORCHARD_HEADER_BYTES + ORCHARD_CRC_BYTES)
#define MOST_LENGTH (LEAST_LENGTH + ORCHARD_MAX_PAYLOAD_BYTES)

static uint32_t crc_with(uint32_t crc, uint8_t byte) {
    crc = ~crc ^ byte;
    for (uint8_t bit = 0; bit < 8; bit++) {
        crc = (crc & 1) ? (crc >> 1) ^ CRC_POLYNOMIAL : crc >> 1;
    }
    return ~crc;
}

static void keep(orchard_decoder *decoder, uint8_t byte) {
    if (decoder->length < sizeof decoder->kept) {
        decoder->kept[decoder->length] = byte;
    }
    if (decoder->length <= MOST_LENGTH) {
        decoder->length++;
    }
    decoder->crc = crc_with(decoder->crc, byte);
}

static bool finish(orchard_decoder *decoder, orchard_packet *packet) {
    const bool sound = decoder->block_left == 0 && decoder->length >= LEAST_LENGTH && decoder->length <= MOST_LENGTH &&
                       decoder->crc == CRC_OF_A_SOUND_PACKET;
    if (sound) {
        packet->kind = decoder->kept[0];
        packet->session = orchard_get_u16(&decoder->kept[1]);
        packet->sequence = orchard_get_u16(&decoder->kept[3]);
        packet->payload = &decoder->kept[ORCHARD_HEADER_BYTES];
        packet->payload_bytes = (uint16_t)(decoder->length - LEAST_LENGTH);
    } else if (decoder->in_packet) {
        decoder->damaged++;
    }
    decoder->crc = 0;
    decoder->length = 0;
    decoder->block_left = 0;
    decoder->zero_follows = decoder->in_packet = false;
    return sound;
}

bool orchard_decode(orchard_decoder *decoder, uint8_t byte, orchard_packet *packet) {
    if (byte == 0) {
        return finish(decoder, packet);
    }
    decoder->in_packet = true;
    if (decoder->block_left > 0) {
        decoder->block_left--;
        keep(decoder, byte);
    } else {
        if (decoder->zero_follows) {
            keep(decoder, 0);
        }
        decoder->block_left = (uint8_t)(byte - 1);
        decoder->zero_follows = byte != 0xFF;
    }
    return false;
}

uint8_t orchard_encode(const orchard_packet *packet, uint8_t *out) {
    uint8_t *const body = &out[2];
    body[0] = packet->kind;
    uint8_t *end = orchard_put_u16(orchard_put_u16(&body[1], packet->session), packet->sequence);
    memcpy(end, packet->payload, packet->payload_bytes);
    end += packet->payload_bytes;
    uint32_t crc = 0;
    for (const uint8_t *at = body; at < end; at++) {
        crc = crc_with(crc, *at);
    }
    end = orchard_put_u32(end, crc);
    out[0] = out[1] = *end = 0;
    /* COBS in place: each zero, and the spare byte in front, becomes the distance to the next zero. */
    const uint8_t *next_zero = end;
    for (uint8_t *at = end - 1; at > out; at--) {
        if (*at == 0) {
            *at = (uint8_t)(next_zero - at);
            next_zero = at;
        }
    }
    return (uint8_t)(end + 1 - out);
}

uint16_t orchard_get_u16(const uint8_t *bytes) { return (uint16_t)(bytes[0] | (uint16_t)bytes[1] << 8); }

uint32_t orchard_get_u32(const uint8_t *bytes) { return orchard_get_u16(bytes) | (uint32_t)orchard_get_u16(&bytes[2]) << 16; }

uint8_t *orchard_put_u16(uint8_t *bytes, uint16_t value) {
    bytes[0] = (uint8_t)value;
    bytes[1] = (uint8_t)(value >> 8);
    return &bytes[2];
}

uint8_t *orchard_put_u32(uint8_t *bytes, uint32_t value) {
    return orchard_put_u16(orchard_put_u16(bytes, (uint16_t)value), (uint16_t)(value >> 16));
}
