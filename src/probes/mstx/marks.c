/* Marks and ranges. The program gets the other tool's id for a range when there is one, so that tool never depends on
 * our tables. Otherwise it gets our id with a flag set. Only the low 32 bits of an id count, because mstx's Python
 * module keeps no more. */
#include "probes/mstx/tool.h"

#include "base/map.h"
#include "base/names.h"
#include "record/events/activities.h"
#include "record/session/start.h"
#include "stepscope/record.h"

#include <stdatomic.h>

#define OWN_ID_FLAG (UINT64_C(1) << 30)
#define PROBE "stepscope: is mstx on?" /* a question for torch_npu, from python/stepscope/_npu_marks.py */

enum { MOST_SHARED = 32768 }; /* a program may begin ranges that it never ends */

static _Atomic uint64_t latest_range, step_range;
static ss_map shared; /* open ranges: the other tool's id to ours */

/* NULL when the other tool has no handle for the domain. It then gets the call in its default domain. */
static void *other_domain(void *domain)
{
    ss_mstx_find_other_tool();
    return ss_mstx_other_domain(domain);
}

void ss_mstx_mark(void *domain, const char *message, void *stream)
{
    if (message && !ss_starts_with(message, "memscope-aten-")) /* msmemscope's own channel */
        ss_mark(message);
    void *theirs = other_domain(domain);
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (theirs && other->mark_in)
        other->mark_in(theirs, message, stream);
    else if (!theirs && other->mark)
        other->mark(message, stream);
}

static uint64_t begin_own(const char *message)
{
    /* Programs mark steps for msmemscope with this range. Under PyTorch we find the steps without it. */
    bool is_step = message && strcmp(message, "step start") == 0 && ss_is_provisional();
    if (is_step)
        ss_record_step_boundary(SS_SLICE_STEP_BEGINS);
    uint64_t id = ss_range_begin(message);
    for (uint64_t latest = latest_range; id > latest && !atomic_compare_exchange_weak(&latest_range, &latest, id);)
        continue;
    if (is_step)
        step_range = id;
    return id;
}

static void end_own(uint64_t id)
{
    ss_range_end(id);
    if (id && id == step_range)
        ss_next_step();
}

static uint64_t begin_other(void *domain, const char *message, void *stream)
{
    void *theirs = other_domain(domain);
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (theirs)
        return other->begin_range_in ? other->begin_range_in(theirs, message, stream) : 0;
    return other->begin_range ? other->begin_range(message, stream) : 0;
}

static void end_other(void *domain, uint64_t id)
{
    void *theirs = ss_mstx_other_domain(domain);
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (theirs && other->end_range_in)
        other->end_range_in(theirs, id);
    else if (!theirs && other->end_range)
        other->end_range(id);
}

uint64_t ss_mstx_begin_range(void *domain, const char *message, void *stream)
{
    if (message && strcmp(message, PROBE) == 0)
        return 0;
    uint64_t ours = begin_own(message);
    uint64_t theirs = begin_other(domain, message, stream);
    if (!theirs)
        return ours ? ours | OWN_ID_FLAG : 0;
    ss_mstx_lock();
    if (shared.count == MOST_SHARED)
        ss_map_clear(&shared); /* those stay open in the capture */
    uint64_t *entry = ss_map_put(&shared, (uint32_t)theirs);
    if (entry)
        *entry = ours;
    ss_mstx_unlock();
    return theirs;
}

/* Rebuilds our full id from the one that the program has. The missing bits are taken from the latest id. Returns 0 for
 * an id that we never gave out. */
static uint64_t restore_own(uint64_t id)
{
    uint64_t latest = latest_range;
    uint64_t own = (id <= UINT32_MAX ? id | latest >> 32 << 32 : id) & (~OWN_ID_FLAG | latest);
    return id & OWN_ID_FLAG && own <= latest && own >> 32 ? own : 0;
}

void ss_mstx_end_range(void *domain, uint64_t id)
{
    if (!id)
        return;
    uint64_t ours = 0;
    ss_mstx_lock();
    bool is_shared = ss_map_remove(&shared, (uint32_t)id, &ours);
    ss_mstx_unlock();
    if (!is_shared)
        ours = restore_own(id);
    if (is_shared || !ours)
        end_other(domain, id);
    end_own(ours);
}
