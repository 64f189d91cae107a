#include "export/timeline.h"

#include "base/min_heap.h"
#include "base/search.h"
#include "export/links.h"

#include <inttypes.h>

/* Higher than any pid or tid that Linux assigns. */
enum { FIRST_MADE_UP_ID = 5000000 };
/* A thread's tracks. Ranges that do not nest take the first lane that is free. */
enum { LANE_STEPS, LANE_EVALUATIONS, LANE_PHASES, LANE_MAIN, LANE_FIRST_SPARE };

typedef struct lane {
    ss_track track;
    uint32_t number;
} lane;

typedef struct spare_lanes {
    uint32_t count;
    ss_min_heap free; /* their numbers */
} spare_lanes;

typedef struct layout {
    ss_timeline *timeline;
    const ss_process *process;
    const ss_timeline_writer *writer;
    void *state;
    ss_arena arena;
    ss_links links;
    SS_VEC(lane) lanes;
    ss_map lane_index;          /* by thread and lane */
    SS_VEC(spare_lanes) spares; /* by thread */
    ss_map pids;                /* by device; the host is the CPU */
    ss_map tids;                /* those in use, by device */
    ss_map flows;               /* ids of the arrows that have left and not arrived */
    bool out_of_memory;
} layout;

static const char *process_name(layout *self, ss_device device)
{
    const ss_process *process = self->process;
    if (process->role == SS_ROLE_AGENT)
        return "launcher";
    return ss_arena_printf(&self->arena, "rank %d%s%s%s%s%s", process->rank,
                           process->role == SS_ROLE_WORKER ? " worker" : "", device ? " " : "",
                           device ? ss_device_name(device).text : "", *process->host ? " on " : "", process->host);
}

static int64_t claim_pid(layout *self, int64_t wanted)
{
    ss_timeline *timeline = self->timeline;
    while (wanted <= 0 || wanted > INT32_MAX || ss_map_get(&timeline->pids, (uint64_t)wanted))
        wanted = FIRST_MADE_UP_ID + timeline->made_up_pids++;
    self->out_of_memory |= !ss_map_put(&timeline->pids, (uint64_t)wanted);
    return wanted;
}

static int64_t claim_tid(layout *self, ss_device device, int64_t wanted)
{
    for (int64_t next = FIRST_MADE_UP_ID + (int64_t)self->lanes.count;
         wanted < 0 || wanted > INT32_MAX || ss_map_get(&self->tids, ss_map_key(device, (uint32_t)wanted)); next++)
        wanted = next;
    self->out_of_memory |= !ss_map_put(&self->tids, ss_map_key(device, (uint32_t)wanted));
    return wanted;
}

static const char *track_name(layout *self, const ss_thread *thread, uint32_t number)
{
    if (number < LANE_PHASES)
        return number == LANE_STEPS ? "steps" : "evaluation batches";
    const char *suffix = number == LANE_MAIN ? "" : " (overlapping)";
    if (number == LANE_PHASES)
        suffix = " (phases)";
    if (thread->name)
        return ss_arena_printf(&self->arena, "%s%s", ss_text(self->process, thread->name), suffix);
    return ss_arena_printf(&self->arena, "%s %" PRId64 "%s", thread->is_stream ? "stream" : "thread", thread->id,
                           suffix);
}

static bool describe_track(layout *self, uint32_t thread_index, uint32_t number, ss_track *track)
{
    ss_thread thread = {0};
    if (number >= LANE_PHASES && thread_index < self->process->threads.count)
        thread = self->process->threads.items[thread_index];
    track->index = (uint32_t)self->lanes.count;
    track->is_stream = thread.is_stream;
    track->stream = thread.id;
    track->device = thread.is_stream ? thread.device : 0;
    uint64_t *pid = ss_map_put(&self->pids, track->device);
    if (!pid)
        return false;
    track->opens_group = !*pid;
    if (!*pid)
        *pid = (uint64_t)claim_pid(self, track->device ? 0 : self->process->pid);
    track->pid = (int64_t)*pid;
    track->tid = claim_tid(self, track->device, number == LANE_MAIN ? thread.id : SS_UNKNOWN);
    track->group_order = (int)self->timeline->pids.count;
    track->order = (int)(thread_index * (LANE_FIRST_SPARE + 1) + SS_MIN(number, (uint32_t)LANE_FIRST_SPARE));
    track->group = process_name(self, track->device);
    track->name = track_name(self, &thread, number);
    return track->group && track->name;
}

/* NULL when memory runs out. */
static lane *find_lane(layout *self, uint32_t thread, uint32_t number)
{
    uint64_t *index = ss_map_put(&self->lane_index, ss_map_key(thread, number));
    if (index && !*index) {
        lane added = {.number = number};
        if (describe_track(self, thread, number, &added.track) && ss_vec_push(&self->lanes, added)) {
            *index = self->lanes.count;
            self->writer->track(self->state, &added.track);
        }
    }
    self->out_of_memory |= !index || !*index;
    return self->out_of_memory ? NULL : &self->lanes.items[*index - 1];
}

static lane *choose_lane(layout *self, const ss_range *range, bool nests)
{
    if (nests)
        return find_lane(self, range->thread, range->category == SS_CATEGORY_PHASE ? LANE_PHASES : LANE_MAIN);
    if (!ss_vec_extend(&self->spares, (size_t)range->thread + 1)) {
        self->out_of_memory = true;
        return NULL;
    }
    spare_lanes *spares = &self->spares.items[range->thread];
    uint32_t number =
        spares->free.count ? (uint32_t)ss_min_heap_pop(&spares->free).key : LANE_FIRST_SPARE + spares->count++;
    return find_lane(self, range->thread, number);
}

static void end_range(layout *self, const ss_open_range *span, const ss_event *event)
{
    const lane *used = &self->lanes.items[span->note];
    if (used->number >= LANE_FIRST_SPARE)
        self->out_of_memory |= !ss_min_heap_push(&self->spares.items[span->range.thread].free, (ss_pair){used->number});
    self->writer->end(self->state, &used->track, span, event);
}

static ss_flow find_flow(layout *self, const ss_range *range, bool leaves)
{
    bool launches = range->category == SS_CATEGORY_RUNTIME || ss_is_device_work(range->category);
    ss_flow flow = {.kind = launches ? SS_FLOW_LAUNCH : SS_FLOW_BACKWARD, .arrives = !leaves};
    if (leaves) {
        flow.id = ++self->timeline->flows;
        self->out_of_memory |= !ss_map_set(&self->flows, ss_link_source_key(self->process, range), flow.id);
    } else {
        ss_link_take(&self->flows, range, &flow.id);
    }
    return flow.id ? flow : (ss_flow){0};
}

static void begin_range(layout *self, ss_open_range *span)
{
    unsigned flags = ss_links_flags(&self->links, span->number);
    const lane *chosen =
        choose_lane(self, &span->range, !(flags & SS_LINK_CROSSES) && !(span->range.flags & SS_RANGE_ASYNC));
    if (!chosen)
        return;
    span->note = chosen->track.index;
    self->writer->begin(self->state, &chosen->track, span, find_flow(self, &span->range, flags & SS_LINK_LEAVES));
}

static void place_event(layout *self, ss_pass *pass, const ss_event *event)
{
    if (event->kind == SS_EVENT_BEGIN) {
        begin_range(self, ss_pass_span(pass));
    } else if (event->kind == SS_EVENT_END) {
        end_range(self, ss_pass_span(pass), event);
    } else if (event->kind != SS_EVENT_TAG && event->kind != SS_EVENT_SAMPLE) {
        const lane *own = find_lane(self, event->thread, LANE_MAIN);
        if (own && event->kind != SS_EVENT_ALLOC && event->kind != SS_EVENT_FREE)
            self->writer->instant(self->state, &own->track, event);
        else if (own && event->block.origin != SS_ORIGIN_SEGMENT)
            self->writer->memory(self->state, &own->track, event, ss_pass_live_bytes(pass, event->block.device));
    }
}

static void place_steps(layout *self, const ss_export_part *part, uint32_t number, ss_output *output)
{
    const ss_steps *steps = number == LANE_STEPS ? &part->process->steps : &part->process->evaluations;
    size_t steps_before = part->process->cycle.steps_before;
    for (size_t i = 0; i < steps->count && ss_output_drain(output); i++) {
        const lane *own = ss_window_holds_step(part->window, &steps->items[i]) ? find_lane(self, 0, number) : NULL;
        if (own)
            self->writer->step(self->state, &own->track, &steps->items[i], steps_before + i,
                               number == LANE_EVALUATIONS);
    }
}

static ss_status place_all(layout *self, const ss_export_part *part, ss_output *output, ss_error *err)
{
    SS_TRY(ss_links_find(part, &self->links, err));
    ss_pass *pass;
    SS_TRY(ss_pass_open(part, SS_WANT_ALL, &pass, err));
    for (const ss_event *event; !self->out_of_memory && ss_output_drain(output) && (event = ss_pass_next(pass));)
        place_event(self, pass, event);
    SS_TRY(ss_pass_close(pass, err));
    place_steps(self, part, LANE_STEPS, output);
    place_steps(self, part, LANE_EVALUATIONS, output);
    return self->out_of_memory ? ss_fail_nomem(err) : SS_OK;
}

ss_status ss_timeline_write(ss_timeline *timeline, const ss_export_part *part, ss_output *output,
                            const ss_timeline_writer *writer, void *state, ss_error *err)
{
    layout self = {.timeline = timeline, .process = part->process, .writer = writer, .state = state};
    ss_status status = place_all(&self, part, output, err);
    ss_arena_release(&self.arena);
    ss_vec_release(&self.links);
    ss_vec_release(&self.lanes);
    SS_VEC_EACH (spare_lanes, spares, &self.spares)
        ss_vec_release(&spares->free);
    ss_vec_release(&self.spares);
    ss_map_release(&self.lane_index);
    ss_map_release(&self.pids);
    ss_map_release(&self.tids);
    ss_map_release(&self.flows);
    return status;
}

const char *ss_timeline_instant_name(const ss_event *event)
{
    return event->kind == SS_EVENT_OOM ? "[OutOfMemory]" : "[events are missing here]";
}
