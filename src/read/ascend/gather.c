/* Keeps spans and flows from any of the files until all have been read. */
#include "read/ascend/profile.h"

ss_ascend_lane *ss_ascend_find_lane(ss_ascend_profile *profile, int64_t pid, int64_t tid)
{
    uint64_t *number = ss_slot(profile->process, &profile->lane_numbers, ss_hash_pair((uint64_t)pid, (uint64_t)tid));
    if (!*number && ss_allocated(profile->process, ss_vec_push(&profile->lanes, (ss_ascend_lane){pid, tid})))
        *number = profile->lanes.count;
    return *number ? &profile->lanes.items[*number - 1] : NULL;
}

void ss_ascend_add_span(ss_ascend_profile *profile, const ss_ascend_span *span)
{
    const ss_ascend_lane *lane = ss_ascend_find_lane(profile, span->pid, span->tid);
    if (!lane)
        return;
    ss_record record = {.time = span->begin,
                        .thread = (uint32_t)(lane - profile->lanes.items),
                        .stack = span->stack,
                        .kind = SS_EVENT_BEGIN,
                        .tag = profile->file,
                        .range = {.end = span->end,
                                  .sequence = span->sequence,
                                  .correlation = span->correlation,
                                  .name = span->name,
                                  .detail = span->detail,
                                  .external_id = span->task_type,
                                  .forward_thread = span->forward_thread,
                                  .category = span->track}};
    ss_store_add(profile->spans, &record);
    profile->span_count++;
    profile->device_span_count += ss_ascend_is_on_device(span->track);
    if (span->track == SS_TRACK_DEQUEUE)
        ss_allocated(
            profile->process,
            ss_vec_push(&profile->dequeues, (ss_ascend_dequeue){span->tid, span->begin, span->end, span->correlation}));
}

/* A span's track comes from its process's name, or failing that from its args. The host's process has several tracks,
 * so there the args decide. */
static uint8_t settle_track(const ss_ascend_profile *profile, int64_t pid, uint8_t guess)
{
    const uint64_t *named = ss_map_get(&profile->tracks, (uint64_t)pid);
    if (!named || !*named || guess == SS_TRACK_DERIVED || (*named == SS_TRACK_OPERATOR && guess != SS_TRACK_UNLABELLED))
        return guess == SS_TRACK_UNLABELLED ? SS_TRACK_UNKNOWN : guess;
    return (uint8_t)*named;
}

bool ss_ascend_span_of(const ss_ascend_profile *profile, const ss_record *record, ss_ascend_span *span)
{
    const ss_ascend_lane *lane = &profile->lanes.items[record->thread];
    *span = (ss_ascend_span){.begin = record->time,
                             .end = record->range.end,
                             .pid = lane->pid,
                             .tid = lane->tid,
                             .sequence = record->range.sequence,
                             .correlation = record->range.correlation,
                             .name = record->range.name,
                             .task_type = record->range.external_id,
                             .stack = record->stack,
                             .detail = record->range.detail,
                             .forward_thread = record->range.forward_thread,
                             .track = settle_track(profile, lane->pid, record->range.category)};
    unsigned void_files = profile->void_files | (ss_ascend_is_on_device(span->track) ? profile->void_on_device : 0);
    return !(void_files >> record->tag & 1);
}

static uint64_t flow_key(const ss_ascend_span *at)
{
    return ss_hash_pair(ss_hash_pair((uint64_t)at->pid, (uint64_t)at->tid), (uint64_t)at->begin);
}

void ss_ascend_add_flow(ss_ascend_profile *profile, ss_ascend_flows *flows, char phase, uint64_t id,
                        const ss_ascend_span *at)
{
    if (phase == 'f')
        *ss_slot(profile->process, &flows->id_at, flow_key(at)) = id;
    else if (ss_allocated(profile->process, ss_vec_push(&flows->starts, (ss_ascend_place){at->tid, at->begin})))
        *ss_slot(profile->process, &flows->start_of, id) = flows->starts.count - 1;
}

const ss_ascend_place *ss_ascend_flow_start(const ss_ascend_flows *flows, const ss_ascend_span *task)
{
    const uint64_t *id = ss_map_get(&flows->id_at, flow_key(task));
    const uint64_t *index = id ? ss_map_get(&flows->start_of, *id) : NULL;
    return index ? &flows->starts.items[*index] : NULL;
}
