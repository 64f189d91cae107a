#include "analyze/memory/exhaustion.h"

#include "analyze/memory/thresholds.h"
#include "capture/statements.h"

#include <math.h>

static const double ANY_BATCH_FITS = 1e15; /* samples */

typedef struct batch_size {
    int64_t samples;
    double bytes;
} batch_size;

/* A moment's need, as a line in the size of the batch. */
typedef struct need {
    double fixed, per_batch;
} need;

bool ss_may_have_run_out(const ss_process *process)
{
    SS_VEC_EACH (const ss_note, note, &process->notes)
        if (strcmp(note->topic, SS_NOTE_ROOM) == 0 ||
            (strcmp(note->topic, "exception") == 0 && strcasestr(note->text, "memory")))
            return true;
    return ss_process_property_is(process, SS_PROPERTY_OOM_KILLED, "yes");
}

static batch_size batch_at(const ss_process *process, ss_time time)
{
    batch_size size = {SS_UNKNOWN};
    SS_VEC_EACH (const ss_note, note, &process->notes)
        if (note->time <= time && note->value > 0 && strcmp(note->topic, SS_NOTE_BATCH) == 0)
            size = (batch_size){note->value, (double)strtoll(note->text, NULL, 10)};
    return size;
}

static bool is_in_phase(const ss_process *process, const ss_moment *moment, ss_phase phase)
{
    return strcmp(ss_text(process, moment->phase), ss_phase_name(phase)) == 0;
}

/* Leaving out what has leaked. */
static need need_of(const ss_by_owner *owners, batch_size batch)
{
    double inputs = fmin((double)owners->bytes[SS_OWNER_INPUT], INPUTS_PER_BATCH * batch.bytes);
    double per_batch = inputs + (double)ss_bytes_of_passes(owners);
    return (need){(double)ss_by_owner_total(owners) - (double)owners->bytes[SS_OWNER_LEAKED] - per_batch, per_batch};
}

static double samples_that_fit(need wanted, batch_size batch, double capacity)
{
    if (wanted.per_batch <= 0 || batch.samples <= 0)
        return INFINITY;
    return fmax(floor((capacity - wanted.fixed) / wanted.per_batch * (double)batch.samples), 0);
}

/* The completed step that held most for its batch; NULL when there is none. */
static const ss_step_memory *fullest_step(const ss_device_memory *memory, ss_time before)
{
    const ss_steps *steps = ss_process_main_steps(memory->process);
    const ss_step_memory *fullest = NULL;
    SS_VEC_EACH (const ss_step_memory, step, &memory->steps)
        if (steps->items[step->step].end < before &&
            (!fullest || ss_bytes_of_passes(&step->at_fullest_pass) >= ss_bytes_of_passes(&fullest->at_fullest_pass)))
            fullest = step;
    return fullest;
}

/* The share of the modules with parameters that have been called at all. */
static double share_of_model_run(const ss_process *process, const ss_moment *moment)
{
    ss_map called = {0};
    SS_VEC_EACH (const ss_frame, frame, &process->frames)
        if (frame->kind == SS_FRAME_MODULE)
            ss_map_put(&called, frame->function);
    size_t all = 0;
    size_t run = 0;
    SS_VEC_EACH (const ss_holding, module, &moment->holdings.groups[SS_GROUP_MODULE]) {
        if (!module->name || !module->owners.bytes[SS_OWNER_PARAMETER])
            continue;
        all++;
        run += ss_map_get(&called, ss_names_find(&process->names, module->name, strlen(module->name))) != NULL;
    }
    ss_map_release(&called);
    return run ? (double)run / (double)all : 1;
}

/* With no step to go by, the rest of the model is taken to be like the part that ran. Gradients are to come, and so is
 * the optimizer's state, for which there is room unless the weights alone would then fill the memory. */
static need extrapolate(const ss_process *process, const ss_moment *moment, need so_far, double request,
                        double capacity)
{
    const int64_t *bytes = moment->owners.bytes;
    double share = share_of_model_run(process, moment);
    if (is_in_phase(process, moment, SS_PHASE_FORWARD))
        so_far.per_batch += ((double)bytes[SS_OWNER_ACTIVATION] + request) * (1 / share - 1) + request;
    so_far.fixed += fmax((double)bytes[SS_OWNER_PARAMETER] - (double)bytes[SS_OWNER_GRADIENT], 0);
    double state =
        fmax(STATES_PER_PARAMETER * (double)bytes[SS_OWNER_PARAMETER] - (double)bytes[SS_OWNER_OPTIMIZER_STATE], 0);
    so_far.fixed += so_far.fixed + state < capacity ? state : 0;
    return so_far;
}

/* What the moment itself allows; infinite when it does not depend on the batch. */
static double fit_of_moment(const ss_device_memory *memory, const ss_exhaustion *found, bool has_step)
{
    const ss_process *process = memory->process;
    const ss_moment *moment = &memory->moments[found->moment];
    batch_size batch = batch_at(process, moment->time);
    need wanted = need_of(&moment->owners, batch);
    double request = (double)SS_MAX(found->request, 0);
    bool in_pass = is_in_phase(process, moment, SS_PHASE_FORWARD) || is_in_phase(process, moment, SS_PHASE_BACKWARD);
    bool in_loss = !moment->phase && (double)moment->owners.bytes[SS_OWNER_ACTIVATION] >= batch.bytes;
    if (is_in_phase(process, moment, SS_PHASE_OPTIMIZER))
        wanted.fixed += request;
    else if (in_pass || in_loss)
        wanted.per_batch += request;
    else
        return INFINITY;
    if (!has_step)
        wanted = extrapolate(process, moment, wanted, request, (double)found->capacity);
    return samples_that_fit(wanted, batch, (double)found->capacity);
}

static double bytes_per_sample(batch_size batch)
{
    return batch.samples > 0 && batch.bytes > 0 ? batch.bytes / (double)batch.samples : NAN;
}

/* What a completed step allows, for samples as large as the last ones. */
static double fit_of_step(const ss_device_memory *memory, const ss_exhaustion *found, const ss_step_memory *step)
{
    const ss_process *process = memory->process;
    batch_size batch = batch_at(process, ss_process_main_steps(process)->items[step->step].end);
    batch_size last = batch_at(process, memory->moments[found->moment].time);
    need wanted = need_of(&step->at_fullest_pass, batch);
    wanted.fixed = fmax(wanted.fixed, need_of(&step->after, batch).fixed);
    wanted.per_batch *= fmax(bytes_per_sample(last) / bytes_per_sample(batch), 1);
    return samples_that_fit(wanted, batch, (double)found->capacity);
}

static void estimate_batch(const ss_device_memory *memory, ss_exhaustion *found)
{
    const ss_step_memory *step = fullest_step(memory, memory->moments[found->moment].time);
    double fits = fit_of_moment(memory, found, step != NULL);
    /* A request that has nothing to do with the batch, and that no batch would make room for. */
    if (isinf(fits) && !found->leak_led_there && found->request > found->capacity)
        return;
    if (step)
        fits = fmin(fits, fit_of_step(memory, found, step));
    /* If the last batch should have fitted, something that is not on record took the room. */
    bool is_explained = found->leak_led_there || fits < (double)found->batch;
    if (is_explained && fits < ANY_BATCH_FITS)
        found->largest_batch = (int64_t)fits;
    found->extrapolated = !step;
}

static ss_ending_kind ending_of(const ss_device_memory *memory)
{
    const ss_process *process = memory->process;
    const ss_steps *steps = ss_process_main_steps(process);
    const ss_moment *failure = &memory->moments[SS_AT_FAILURE];
    const ss_moment *end = &memory->moments[SS_AT_END];
    bool went_on = failure->exists && steps->count && ss_vec_last(steps)->end > failure->time &&
                   (ss_vec_last(steps)->updated > failure->time || ss_vec_last(steps)->begin > failure->time);
    bool killed = end->exists && ss_process_property_is(process, "ending", "unclosed");
    if (failure->exists && !went_on)
        return SS_REQUEST_FAILED;
    if (killed && !memory->device && ss_process_property_is(process, SS_PROPERTY_OOM_KILLED, "yes"))
        return SS_KILLED_FOR_MEMORY;
    if (failure->exists)
        return SS_REQUEST_RECOVERED;
    if (killed && !memory->device && memory->capacity > 0 &&
        (double)end->bytes >= NEARLY_FULL * (double)memory->capacity)
        return SS_KILLED_WHEN_FULL;
    return killed ? SS_KILLED : SS_ENDED_WELL;
}

/* The kernel grants memory freely and kills when it is first written to, so the newest block may never have fitted. */
static int64_t capacity_when_killed(const ss_device_memory *memory)
{
    int64_t held = memory->moments[SS_AT_END].bytes;
    bool is_measured = memory->capacity > 0 && memory->capacity < held;
    int64_t capacity = is_measured ? memory->capacity : ss_wrapping_less(held, memory->newest_bytes);
    SS_VEC_EACH (const ss_step_memory, step, &memory->steps)
        capacity = SS_MAX(capacity, step->peak_bytes);
    return capacity;
}

/* What was held did fit, and what was asked for on top of it did not. */
static int64_t capacity_of(const ss_device_memory *memory, const ss_exhaustion *found)
{
    int64_t held = memory->moments[found->moment].bytes;
    if (found->kind == SS_KILLED_FOR_MEMORY || found->kind == SS_KILLED_WHEN_FULL)
        return capacity_when_killed(memory);
    if (found->request < 0)
        return memory->capacity > 0 ? SS_MAX(memory->capacity, held) : SS_UNKNOWN;
    int64_t measured = memory->capacity_at_failure;
    return measured > held && ss_wrapping_less(measured, held) < found->request ? measured : held;
}

ss_exhaustion ss_exhaustion_explain(const ss_device_memory *memory)
{
    ss_exhaustion found = {.kind = ending_of(memory), .largest_batch = SS_UNKNOWN};
    if (found.kind == SS_ENDED_WELL)
        return found;
    bool has_request = found.kind == SS_REQUEST_FAILED || found.kind == SS_REQUEST_RECOVERED;
    found.moment = has_request ? SS_AT_FAILURE : SS_AT_END;
    found.request = has_request ? memory->failed_bytes : SS_UNKNOWN;
    found.capacity = capacity_of(memory, &found);
    const ss_moment *moment = &memory->moments[found.moment];
    found.batch = batch_at(memory->process, moment->time).samples;
    double leaked = (double)moment->owners.bytes[SS_OWNER_LEAKED];
    double shortfall = has_request ? (double)moment->bytes + (double)found.request - (double)found.capacity : 0;
    found.leak_led_there =
        found.kind != SS_KILLED && leaked > LEAST_LEAKED_SHARE * (double)moment->bytes && leaked >= shortfall;
    if (found.capacity > 0 && found.kind != SS_KILLED)
        estimate_batch(memory, &found);
    return found;
}
