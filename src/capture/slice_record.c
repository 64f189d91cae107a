#include "capture/slice_record.h"

#define FIELD(name) offsetof(ss_slice, name)
#define PHASE(phase) (FIELD(phases) + (phase) * sizeof(int64_t))

/* In stored order. A reader ignores fields that it does not know, and takes 0 for those that the record lacks. */
static const size_t fields[] = {
    FIELD(flags),
    FIELD(end),
    PHASE(SS_PHASE_DATA),
    PHASE(SS_PHASE_FORWARD),
    PHASE(SS_PHASE_BACKWARD),
    PHASE(SS_PHASE_OPTIMIZER),
    PHASE(SS_PHASE_COMMUNICATION),
    PHASE(SS_PHASE_OTHER),
    FIELD(own_pause),
    FIELD(collector),
    FIELD(lead_in),
    FIELD(lead_in_pause),
    FIELD(module),
    FIELD(optimizer),
    FIELD(fetched.samples),
    FIELD(fetched.bytes),
    FIELD(forwarded.samples),
    FIELD(forwarded.bytes),
    FIELD(peak_bytes),
    FIELD(usage.anonymous_rss),
    FIELD(usage.shared_rss),
    FIELD(usage.descriptors),
    FIELD(compile),
    FIELD(delay),
    FIELD(preparing),
};

enum { REQUIRED_FIELDS = 9 };

/* Far above any true value, and low enough that sums cannot overflow. */
#define LARGEST_VALUE (INT64_C(1) << 56)

SS_HOT void ss_slice_encode(const ss_slice *slice, ss_buffer *out)
{
    uint8_t *at = ss_buffer_reserve(out, SS_COUNT(fields) * SS_VARINT_MAX);
    if (!at)
        return;
    for (size_t i = 0; i < SS_COUNT(fields); i++)
        at = ss_put_varint(at, ss_zigzag(*(const int64_t *)((const char *)slice + fields[i])));
    out->length = (size_t)(at - out->bytes);
}

bool ss_slice_decode(ss_scanner payload, ss_slice *slice)
{
    *slice = (ss_slice){0};
    size_t count = 0;
    for (; count < SS_COUNT(fields) && ss_scan_left(&payload); count++) {
        int64_t value = ss_scan_signed(&payload);
        if (value < -1 || value > LARGEST_VALUE)
            return false;
        *(int64_t *)((char *)slice + fields[count]) = value;
    }
    slice->begin = slice->end - slice->own_pause;
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++) {
        slice->begin -= slice->phases[phase];
        payload.failed |= slice->phases[phase] < 0;
    }
    return !payload.failed && count >= REQUIRED_FIELDS && slice->begin >= 0 && slice->begin <= slice->end;
}
