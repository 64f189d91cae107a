/* The part of a digest that takes a pass over events: collectives, and the last thing that the rank did. */
#include "analyze/ranks/digest.h"
#include "base/nesting.h"
#include "base/system_time.h"
#include "capture/statements.h"

enum { MOST_GROUPS = 256, KEY_BITS = 47 };
static const ss_time recently = INT64_C(60000000000);

/* The collectives of one name and group are a series. */
typedef struct candidate {
    uint64_t hash, series;
    ss_time end, duration;
} candidate;

typedef struct sampler {
    SS_VEC(candidate) kept;
    unsigned level;
    int64_t count;
} sampler;

typedef struct open_collective {
    ss_nested nested;
    candidate sample;
    size_t group;
    int64_t number;
    bool matchable;
} open_collective;

typedef struct pass {
    ss_digest *digest;
    const ss_process *process;
    sampler on_host, on_device;
    ss_map series_lengths;
    ss_nesting open;
    SS_VEC(ss_name) last_names; /* beside the digest's groups */
    bool after_gap, fits;
    ss_time now; /* while the rank runs; otherwise 0 */
    uint32_t training_thread;
    ss_range phase, operation; /* the latest of each on that thread */
    ss_stack stack;
} pass;

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = ss_sample_hash(hash ^ (uint8_t)*text);
    return hash;
}

static bool offer(sampler *self, candidate offered)
{
    if (ss_is_sampled(offered.hash, self->level) && !ss_vec_push(&self->kept, offered))
        return false;
    while (self->kept.count > SS_MOST_SAMPLES) {
        size_t count = 0;
        self->level += self->level < KEY_BITS;
        SS_VEC_EACH (const candidate, each, &self->kept)
            if (ss_is_sampled(each->hash, self->level) && count < SS_MOST_SAMPLES)
                self->kept.items[count++] = *each;
        self->kept.count = count;
    }
    return true;
}

/* Returns the group's index, or SIZE_MAX. */
static size_t enter_group(pass *self, const char *group, const ss_range *range, int64_t *number)
{
    ss_digest *digest = self->digest;
    size_t index = 0;
    while (index < digest->groups.count && strcmp(digest->groups.items[index].group, group) != 0)
        index++;
    if (index == MOST_GROUPS)
        return SIZE_MAX;
    if (index == digest->groups.count) {
        ss_group_progress added = {.group = ss_findings_text(&digest->findings, "%s", group)};
        self->fits &= ss_vec_extend(&self->last_names, index + 1) && ss_vec_push(&digest->groups, added);
        if (!self->fits)
            return SIZE_MAX;
    }
    ss_group_progress *progress = &digest->groups.items[index];
    digest->knows_progress &= *number >= 0 || !self->after_gap;
    *number = *number >= 0 ? *number : progress->entered;
    if (*number >= progress->entered) {
        progress->entered = *number + 1;
        progress->number = *number;
        self->last_names.items[index] = range->name;
    }
    return index;
}

static void begin_collective(pass *self, const ss_range *range)
{
    bool on_host = range->category == SS_CATEGORY_COLLECTIVE;
    const char *name = ss_text(self->process, range->name);
    if ((range->flags & SS_RANGE_RESUMED) || (on_host && (strstr(name, ":send") || strstr(name, ":recv"))))
        return;
    const char *group = range->detail ? ss_text(self->process, range->detail->group) : "";
    bool recorded = self->digest->ending != SS_RANK_IMPORTED;
    open_collective open = {.group = SIZE_MAX, .sample.series = hash_text(hash_text(0, group), name)};
    open.number = recorded && on_host && range->detail ? range->detail->number : SS_UNKNOWN;
    uint64_t *length = ss_map_put(&self->series_lengths, open.sample.series);
    if (!length) {
        self->fits = false;
        return;
    }
    open.sample.hash = ss_sample_hash(open.sample.series + (open.number >= 0 ? (uint64_t)open.number : *length));
    ++*length;
    /* On the host, an accelerator's collective is only the call that queues it. */
    open.matchable = (open.number >= 0 || !self->after_gap) && !(on_host && strstr(name, "ccl:"));
    if (on_host)
        open.group = enter_group(self, group, range, &open.number);
    (on_host ? &self->on_host : &self->on_device)->count++;
    open_collective *added = ss_nesting_push(&self->open, 0, range->id, sizeof *added);
    if (added) {
        open.nested = added->nested;
        *added = open;
    }
}

static void end_collective(pass *self, const ss_event *event)
{
    open_collective *found = ss_nesting_find(&self->open, 0, event->range.id);
    if (!found)
        return;
    open_collective open = *found;
    ss_nesting_remove(&self->open, found);
    bool cut = event->range.flags & SS_RANGE_CUT;
    open.sample.end = cut ? SS_MAX(event->time, self->now) : event->time;
    open.sample.duration = open.sample.end - event->range.begin;
    if (!cut && open.matchable)
        self->fits &= offer(open.group == SIZE_MAX ? &self->on_device : &self->on_host, open.sample);
    ss_group_progress *progress = open.group == SIZE_MAX ? NULL : &self->digest->groups.items[open.group];
    if (progress && (cut ? open.number <= progress->number : open.number == progress->number)) {
        progress->number = open.number;
        progress->duration = open.sample.duration;
        progress->unfinished = cut;
        self->last_names.items[open.group] = event->range.name;
    }
}

static void follow_training(pass *self, const ss_event *event)
{
    const ss_range *range = &event->range;
    bool is_phase = event->kind != SS_EVENT_SAMPLE && range->category == SS_CATEGORY_PHASE;
    if (is_phase && event->kind == SS_EVENT_BEGIN && strcmp(ss_text(self->process, range->name), "data") != 0)
        self->training_thread = event->thread;
    if (event->thread != self->training_thread)
        return;
    if (event->kind == SS_EVENT_SAMPLE) {
        self->stack = self->digest->ending == SS_RANK_ENDED ? self->stack : range->stack;
        return;
    }
    if (!is_phase && range->category != SS_CATEGORY_OPERATOR)
        return;
    ss_range *latest = is_phase ? &self->phase : &self->operation;
    if (event->kind == SS_EVENT_BEGIN && range->stack)
        self->stack = range->stack;
    if (!(latest->flags & SS_RANGE_CUT) || event->kind == SS_EVENT_BEGIN)
        *latest = *range;
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    (void)at;
    pass *self = state;
    if (event->kind == SS_EVENT_GAP) {
        self->after_gap = true;
        SS_VEC_EACH (ss_group_progress, progress, &self->digest->groups)
            progress->unfinished = false;
    }
    if (event->kind != SS_EVENT_BEGIN && event->kind != SS_EVENT_END && event->kind != SS_EVENT_SAMPLE)
        return SS_REPLY_MORE;
    self->digest->last_seen = event->time;
    bool communicates = event->kind != SS_EVENT_SAMPLE && (event->range.category == SS_CATEGORY_COLLECTIVE ||
                                                           event->range.category == SS_CATEGORY_COMM_KERNEL);
    if (!communicates)
        follow_training(self, event);
    else if (event->kind == SS_EVENT_BEGIN)
        begin_collective(self, &event->range);
    else
        end_collective(self, event);
    return ss_reply_if_fits(self->fits);
}

static int compare_keys(const void *left, const void *right)
{
    return SS_COMPARE(((const ss_sampled_collective *)left)->key, ((const ss_sampled_collective *)right)->key);
}

/* Imported traces may cover different stretches of the job, so their series match only when equally long. */
static bool keep_samples(const pass *self)
{
    ss_digest *digest = self->digest;
    digest->on_device = self->on_device.count > 0;
    const sampler *chosen = digest->on_device ? &self->on_device : &self->on_host;
    digest->collective_count = chosen->count;
    SS_VEC_EACH (const candidate, each, &chosen->kept) {
        uint64_t length = digest->ending == SS_RANK_IMPORTED ? *ss_map_get(&self->series_lengths, each->series) : 0;
        int64_t key = (int64_t)(ss_sample_hash(each->hash + length) >> (64 - KEY_BITS));
        if (!ss_vec_push(&digest->collectives, (ss_sampled_collective){key, each->end, each->duration}))
            return false;
    }
    ss_vec_sort(&digest->collectives, compare_keys);
    return true;
}

static void describe_ending(const pass *self)
{
    ss_digest *digest = self->digest;
    ss_findings *texts = &digest->findings;
    for (size_t i = 0; i < self->last_names.count; i++)
        digest->groups.items[i].name = ss_findings_text(texts, "%s", ss_text(self->process, self->last_names.items[i]));
    const ss_steps *steps = digest->timing.steps;
    digest->knows_progress &= !steps->count || digest->last_seen >= ss_vec_last(steps)->begin;
    if (!digest->knows_progress || !self->phase.name)
        return;
    const char *phase = ss_text(self->process, self->phase.name);
    const char *phase_word = self->phase.flags & SS_RANGE_CUT ? "in" : "after";
    const char *operation = ss_text(self->process, self->operation.name);
    const char *operation_word = self->operation.flags & SS_RANGE_CUT ? ", inside " : ", last operator ";
    bool is_recent = self->operation.begin >= self->phase.begin;
    digest->last_activity = ss_findings_text(texts, "%s %s%s%s", phase_word, phase, is_recent ? operation_word : "",
                                             is_recent ? operation : "");
    digest->last_line = ss_digest_line(digest, self->stack);
}

/* Only its own machine can tell whether a process with an unclosed record is alive. */
static bool may_run_elsewhere(const ss_digest *digest)
{
    return digest->ending == SS_RANK_KILLED && ss_process_property(digest->timing.process, SS_PROPERTY_ELSEWHERE) &&
           ss_system_time(CLOCK_REALTIME) - digest->last_seen < recently;
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    pass *self = state;
    bool fits = self->fits && !self->open.out_of_memory && keep_samples(self);
    if (fits)
        describe_ending(self);
    if (may_run_elsewhere(self->digest))
        self->digest->ending = SS_RANK_RUNNING;
    ss_vec_release(&self->on_host.kept);
    ss_vec_release(&self->on_device.kept);
    ss_map_release(&self->series_lengths);
    ss_nesting_release(&self->open);
    ss_vec_release(&self->last_names);
    return fits && !self->digest->findings.out_of_memory ? SS_OK : ss_fail_nomem(err);
}

void ss_digest_subscribe(ss_event_scan *scan, ss_digest *digest)
{
    const ss_process *process = digest->timing.process;
    if (!process->source || !(process->has & (SS_HAS_OPERATORS | SS_HAS_KERNELS)))
        return;
    pass start = {.digest = digest, .process = process, .fits = true};
    start.now = digest->ending == SS_RANK_RUNNING ? ss_system_time(CLOCK_REALTIME) : 0;
    digest->knows_progress = digest->ending != SS_RANK_IMPORTED;
    ss_subscribe(scan, (ss_subscriber){SS_WANT_RANGES | SS_WANT_DETAILS | SS_SKIP_PYTHON, see, finish}, &start,
                 sizeof start);
}
