#include "steps/finder.h"

#include "base/map.h"
#include "base/vec.h"

enum {
    TRAINS = SS_SLICE_BACKWARD | SS_SLICE_UPDATE,
    WORKS = TRAINS | SS_SLICE_FORWARD,
    EXPLICIT = SS_SLICE_STEP_END | SS_SLICE_STEP_BEGINS
};

typedef struct module_facts {
    bool trained;          /* called with gradients on, in training mode */
    size_t steps_called;   /* in how many steps it was called in any other way */
    size_t latest_step;    /* plus one */
    size_t latest_stretch; /* plus one: see find_leader() */
} module_facts;

typedef struct finder {
    const ss_slice *slices;
    ss_placement *placements;
    size_t count, step_count;
    ss_map module_index;
    SS_VEC(module_facts) modules;
} finder;

static bool has(const finder *f, size_t index, int64_t flags)
{
    return (f->slices[index].flags & flags) != 0;
}

static void set_role(finder *f, size_t from, size_t to, ss_slice_role role)
{
    for (size_t i = from; i < to; i++)
        f->placements[i].role = (uint8_t)role;
}

static void close_step(finder *f, size_t first, size_t last)
{
    set_role(f, first, last + 1, SS_IN_STEP);
    f->placements[last].closes = true;
    f->step_count++;
}

static bool any_has(const finder *f, size_t from, size_t to, int64_t flags)
{
    while (from < to && !has(f, from, flags))
        from++;
    return from < to;
}

/* step() may be called at the top of the loop as well as at the bottom. Then nothing precedes the first call, and the
 * last step follows the last call. */
static void place_explicit(finder *f)
{
    size_t first_call = 0;
    while (!has(f, first_call, EXPLICIT))
        first_call++;
    size_t after_calls = f->count;
    while (!has(f, after_calls - 1, EXPLICIT))
        after_calls--;
    size_t after_work = f->count;
    while (after_work > after_calls && !has(f, after_work - 1, any_has(f, 0, f->count, TRAINS) ? TRAINS : WORKS))
        after_work--;
    bool at_top = !any_has(f, 0, first_call + 1, WORKS) && after_work > after_calls;

    size_t first = at_top ? first_call + 1 : 0;
    for (size_t i = first; i < after_calls; i++) {
        if (has(f, i, SS_SLICE_STEP_END))
            close_step(f, first, i);
        if (has(f, i, EXPLICIT))
            first = i + 1;
    }
    if (at_top && !any_has(f, 0, f->count, SS_SLICE_STEP_BEGINS))
        close_step(f, first, after_work - 1);
}

static void place_by_backward(finder *f)
{
    int64_t closing = any_has(f, 0, f->count, SS_SLICE_BACKWARD) ? SS_SLICE_BACKWARD : SS_SLICE_GRADIENT;
    size_t first = 0;
    for (size_t i = 0; i < f->count; i++) {
        if (has(f, i, closing)) {
            close_step(f, first, i);
            first = i + 1;
        }
    }
}

/* With several optimizers, an update joins the step before it if its optimizer takes turns with that step's. An
 * optimizer that takes over for good, as in a second stage of training, starts a new step. `final` maps each optimizer
 * to its last slice in the run, and `latest` is this optimizer's previous slice. Both hold indexes plus one. */
static bool joins_step(const finder *f, size_t update, size_t first, size_t previous, const ss_map *final,
                       uint64_t latest)
{
    if (latest > first)
        return false;
    bool takes_turns = latest || *ss_map_get(final, (uint64_t)f->slices[previous].optimizer) > update;
    return takes_turns || !any_has(f, previous + 1, update + 1, SS_SLICE_BACKWARD);
}

static bool place_by_update(finder *f)
{
    ss_map final = {0};
    ss_map latest = {0};
    bool fits = true;
    for (size_t i = 0; i < f->count && fits; i++) {
        if (!has(f, i, SS_SLICE_UPDATE))
            continue;
        uint64_t *index = ss_map_put(&final, (uint64_t)f->slices[i].optimizer);
        fits = index && ss_map_put(&latest, (uint64_t)f->slices[i].optimizer);
        if (fits)
            *index = i + 1;
    }
    size_t first = 0;
    size_t previous = SIZE_MAX;
    for (size_t i = 0; i < f->count && fits; i++) {
        if (!has(f, i, SS_SLICE_UPDATE))
            continue;
        uint64_t *index = ss_map_get(&latest, (uint64_t)f->slices[i].optimizer);
        if (previous != SIZE_MAX && !joins_step(f, i, first, previous, &final, *index)) {
            close_step(f, first, previous);
            first = previous + 1;
        }
        *index = i + 1;
        previous = i;
    }
    if (fits)
        close_step(f, first, previous);
    ss_map_release(&final);
    ss_map_release(&latest);
    return fits;
}

static module_facts *module_of(const finder *f, size_t index)
{
    return &f->modules.items[*ss_map_get(&f->module_index, (uint64_t)f->slices[index].module) - 1];
}

static bool is_lone_forward(const finder *f, size_t index)
{
    return has(f, index, SS_SLICE_FORWARD) && !has(f, index, TRAINS);
}

static bool gather_module_facts(finder *f)
{
    size_t step = 1;
    for (size_t i = 0; i < f->count; i++) {
        uint64_t *index = ss_map_put(&f->module_index, (uint64_t)f->slices[i].module);
        if (!index || (!*index && !ss_vec_add(&f->modules)))
            return false;
        if (!*index)
            *index = f->modules.count;
        module_facts *module = module_of(f, i);
        if (has(f, i, SS_SLICE_FORWARD) && !has(f, i, SS_SLICE_NO_GRAD | SS_SLICE_EVAL_MODE)) {
            module->trained = true;
        } else if (is_lone_forward(f, i) && module->latest_step != step && f->placements[i].role == SS_IN_STEP) {
            module->latest_step = step;
            module->steps_called++;
        }
        step += f->placements[i].closes;
    }
    return true;
}

/* A teacher, a target network or a frozen backbone also runs without gradients, but does so in every step. */
static bool is_evaluation(const finder *f, size_t index, size_t stretch_end)
{
    if (f->placements[index].role == SS_IN_NO_STEP)
        return !f->step_count || has(f, index, SS_SLICE_NO_GRAD | SS_SLICE_EVAL_MODE);
    if (has(f, index, SS_SLICE_TRAINING_FORWARD))
        return false;
    bool feeds_backward = !has(f, index, SS_SLICE_NO_GRAD) && !has(f, stretch_end, SS_SLICE_FORWARD);
    if (feeds_backward && index + 1 == stretch_end)
        return false;
    const module_facts *module = module_of(f, index);
    if (module->trained && has(f, index, SS_SLICE_EVAL_MODE))
        return true;
    bool has_own_batch = has(f, index, SS_SLICE_FETCH) && has(f, index + 1, SS_SLICE_FETCH);
    return has_own_batch || module->steps_called * 2 <= f->step_count;
}

/* The module that is called first in each evaluation batch: the first one in the stretch that is called again. */
static int64_t find_leader(finder *f, size_t from, size_t to)
{
    int64_t leader = f->slices[from].module;
    for (size_t i = to; i-- > from;) {
        module_facts *module = module_of(f, i);
        if (module->latest_stretch == from + 1)
            leader = f->slices[i].module;
        module->latest_stretch = from + 1;
    }
    return leader;
}

/* A loader that reads one batch ahead fetches twice for the first, and not at all for the last. */
static bool reads_ahead(const finder *f, size_t from, size_t to, int64_t leader)
{
    size_t fetches = 0;
    size_t calls = 0;
    for (size_t i = from; i < to; i++) {
        fetches += has(f, i, SS_SLICE_FETCH);
        calls += f->slices[i].module == leader;
    }
    return calls == fetches + 1 && f->slices[from].fetched.samples > f->slices[from].forwarded.samples;
}

static void split_batches(finder *f, size_t from, size_t to)
{
    int64_t leader = find_leader(f, from, to);
    bool by_fetch = any_has(f, from + 1, to, SS_SLICE_FETCH) && !reads_ahead(f, from, to, leader);
    bool leader_seen = f->slices[from].module == leader;
    for (size_t i = from + 1; i < to; i++) {
        bool leads = f->slices[i].module == leader;
        f->placements[i - 1].closes = by_fetch ? has(f, i, SS_SLICE_FETCH) : leads && leader_seen;
        leader_seen |= leads;
    }
    f->placements[to - 1].closes = true;
}

/* A stretch is a run of forward passes with no backward pass or update among them. */
static void place_evaluations_in(finder *f, size_t from, size_t to)
{
    size_t first = SIZE_MAX;
    size_t last = 0;
    for (size_t i = from; i < to; i++) {
        if (is_evaluation(f, i, to)) {
            first = SS_MIN(first, i);
            last = i;
        }
    }
    if (first == SIZE_MAX)
        return;
    set_role(f, first, last + 1, SS_IN_EVALUATION);
    split_batches(f, first, last + 1);
}

static void place_evaluations(finder *f)
{
    for (size_t from = 0; from < f->count; from++) {
        size_t to = from;
        while (to < f->count && is_lone_forward(f, to) && !has(f, to, SS_SLICE_LAST))
            to++;
        place_evaluations_in(f, from, to);
        from = to;
    }
}

static ss_step_basis choose_basis(const finder *f)
{
    if (any_has(f, 0, f->count, SS_SLICE_STEP_END))
        return SS_BASIS_EXPLICIT;
    if (any_has(f, 0, f->count, SS_SLICE_UPDATE))
        return SS_BASIS_UPDATE;
    return any_has(f, 0, f->count, SS_SLICE_BACKWARD | SS_SLICE_GRADIENT) ? SS_BASIS_BACKWARD : SS_BASIS_NONE;
}

ss_status ss_place_slices(const ss_slice *slices, size_t count, ss_placement *placements, ss_step_basis *basis,
                          ss_error *err)
{
    finder f = {slices, placements, count};
    if (count)
        memset(placements, 0, count * sizeof *placements);
    *basis = choose_basis(&f);
    if (*basis == SS_BASIS_EXPLICIT) {
        place_explicit(&f);
        return SS_OK;
    }
    if (*basis == SS_BASIS_BACKWARD)
        place_by_backward(&f);
    bool fits = (*basis != SS_BASIS_UPDATE || place_by_update(&f)) && gather_module_facts(&f);
    if (fits)
        place_evaluations(&f);
    ss_map_release(&f.module_index);
    ss_vec_release(&f.modules);
    return fits ? SS_OK : ss_fail_nomem(err);
}
