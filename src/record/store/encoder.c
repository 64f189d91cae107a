#include "record/store/encoder.h"

uint8_t *ss_put_long_varint(uint8_t *at, uint64_t value)
{
    return ss_put_varint(at, value);
}

SS_HOT uint8_t *ss_put_long_noise(uint8_t *at, uint64_t value)
{
    uint16_t mark = value <= UINT32_MAX ? SS_NOISE_DOUBLE : SS_NOISE_WIDE;
    size_t size = mark == SS_NOISE_DOUBLE ? sizeof(uint32_t) : sizeof value;
    memcpy(at -= sizeof mark, &mark, sizeof mark);
    return memcpy(at - size, &value, size);
}
