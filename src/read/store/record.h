/* record.h - the form in which the store keeps an event, and the order of events. */
#ifndef SS_READ_STORE_RECORD_H
#define SS_READ_STORE_RECORD_H

#include "model/event.h"

/* A whole range (kind SS_EVENT_BEGIN; the store makes the END), or any one event but END. */
typedef struct ss_record {
    ss_time time;
    uint32_t serial; /* set by the store */
    uint32_t thread;
    ss_stack stack;
    uint8_t kind, flags; /* SS_RANGE_CUT goes to the END */
    bool ahead;          /* set by the store */
    uint8_t tag;         /* for the reader's own use */
    union {
        struct {
            ss_time end; /* not before `time` */
            int64_t sequence;
            uint64_t correlation;
            ss_name name;
            uint32_t detail; /* from ss_store_detail(), or 0 */
            uint32_t external_id;
            uint16_t forward_thread;
            uint8_t category;
        } range;
        struct {
            uint64_t id, address;
            int64_t bytes, reserved;
            ss_name label;
            ss_device device;
            uint8_t origin, owner;
        } block;
    };
} ss_record;

static inline ss_time ss_record_end(const ss_record *record)
{
    return record->kind == SS_EVENT_BEGIN ? record->range.end : record->time;
}

static inline bool ss_record_precedes(const ss_record *a, const ss_record *b)
{
    if (SS_LIKELY(a->time != b->time))
        return a->time < b->time;
    if (ss_record_end(a) != ss_record_end(b))
        return ss_record_end(a) > ss_record_end(b);
    return a->serial != b->serial ? a->serial < b->serial : a->ahead > b->ahead;
}

#endif
