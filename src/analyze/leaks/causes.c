/* One cause is one finding, however many sites feed it. */
#include "analyze/leaks/groups.h"

enum { SMALLEST_REMARK = 64 * 1024 }; /* harmless growth below this is not worth a word */
enum { SMALLEST_SLOW_LEAK = 128 * 1024 };
enum { CURVE_POINTS = 240 };

/* What all the sites of a device hold. */
typedef struct device_total {
    ss_device device;
    ss_levels levels;
} device_total;

typedef SS_VEC(device_total) device_totals;

ss_growth ss_inquiry_new_growth(const ss_inquiry *inquiry, ss_verdict verdict, const char *reason)
{
    return (ss_growth){.process = inquiry->process,
                       .verdict = verdict,
                       .reason = reason,
                       .per_evaluation = inquiry->per_evaluation,
                       .steps_left = SS_UNKNOWN,
                       .held_at_step = SS_UNKNOWN};
}

double ss_inquiry_host_rate(const ss_inquiry *inquiry, const ss_process *process)
{
    const uint64_t *bits = ss_map_get(&inquiry->leaks->host_rates, (uintptr_t)process);
    double rate = 0;
    if (bits)
        memcpy(&rate, bits, sizeof rate);
    return rate;
}

void ss_inquiry_add_growth(ss_inquiry *inquiry, ss_growth *growth)
{
    double rate = ss_inquiry_host_rate(inquiry, growth->process) + (growth->device ? 0 : growth->bytes_per_step);
    uint64_t *bits = ss_map_put(&inquiry->leaks->host_rates, (uintptr_t)growth->process);
    if (bits)
        memcpy(bits, &rate, sizeof rate);
    ss_growths *list = growth->verdict == SS_VERDICT_LEAK ? &inquiry->leaks->leaks : &inquiry->leaks->growth;
    if (!bits || !ss_vec_push(list, *growth)) {
        inquiry->out_of_memory = true;
        ss_vec_release(&growth->lines);
    }
}

static int by_line_number(const ss_frame *a, const ss_frame *b)
{
    return SS_COMPARE(a ? a->line : 0, b ? b->line : 0);
}

/* Those with a holder lead, and the fastest of them first. */
static int by_precedence(const void *left, const void *right)
{
    const ss_suspect *a = left;
    const ss_suspect *b = right;
    if (!a->sighting.note != !b->sighting.note)
        return a->sighting.note ? -1 : 1;
    int order = SS_COMPARE(b->trend.bytes_per_step, a->trend.bytes_per_step);
    order = order ? order : by_line_number(a->frame, b->frame);
    return order ? order : SS_COMPARE(a->site, b->site);
}

static int by_rate(const void *left, const void *right)
{
    const ss_growth_line *a = left;
    const ss_growth_line *b = right;
    int order = SS_COMPARE(b->bytes_per_step, a->bytes_per_step);
    order = order ? order : by_line_number(a->frame, b->frame);
    return order ? order : SS_COMPARE(a->stack, b->stack);
}

static bool add_to_line(ss_growth *growth, ss_map *numbers, const ss_suspect *suspect)
{
    uint64_t *number = ss_map_put(numbers, ss_suspect_line(suspect));
    if (number && !*number && ss_vec_push(&growth->lines, (ss_growth_line){suspect->frame, suspect->site->stack}))
        *number = growth->lines.count;
    if (!number || !*number || !growth->lines.items)
        return false;
    ss_growth_line *line = &growth->lines.items[*number - 1];
    line->bytes_per_step += suspect->trend.bytes_per_step;
    line->bytes += suspect->trend.most_bytes;
    return true;
}

/* Whether the chain names the same thing as `outer` does, or a part of it. */
static bool is_within(const char *chain, const char *outer)
{
    size_t length = (size_t)ss_chain_name_length(outer);
    return strncmp(chain, outer, length) == 0 && strchr(" [.", chain[length]);
}

static void name_other_holders(ss_inquiry *inquiry, const ss_groups *group, ss_growth *growth)
{
    enum { MOST_HOLDERS = 4 };
    const char *named[MOST_HOLDERS] = {group->members.items[0]->sighting.holder.chain};
    size_t count = 1;
    for (size_t member = 0; member < group->members.count; member++) {
        const ss_suspect *suspect = group->members.items[member];
        const ss_holder *holder = &suspect->sighting.holder;
        if (!suspect->sighting.note || count == MOST_HOLDERS || holder->flags & (SS_HOLDER_NATIVE | SS_HOLDER_GARBAGE))
            continue;
        int length = ss_chain_name_length(holder->chain);
        bool is_new = true;
        for (size_t i = 0; i < count; i++)
            is_new &= !is_within(holder->chain, named[i]);
        if (!is_new)
            continue;
        growth->held_by =
            ss_inquiry_say(inquiry, "%s%s%.*s", growth->held_by, count == 1 ? "; also " : ", ", length, holder->chain);
        named[count++] = holder->chain;
    }
}

static ss_growth add_up(ss_inquiry *inquiry, const ss_groups *group)
{
    const ss_suspect *first = group->members.items[0];
    ss_map lines = {0};
    ss_growth growth = ss_inquiry_new_growth(inquiry, first->verdict, first->reason);
    growth.device = first->site->device;
    growth.first_step = first->trend.first_step;
    for (size_t i = 0; i < group->members.count; i++) {
        const ss_suspect *suspect = group->members.items[i];
        growth.bytes_per_step += suspect->trend.bytes_per_step;
        growth.bytes += suspect->trend.most_bytes;
        growth.first_step = SS_MIN(growth.first_step, suspect->trend.first_step);
        growth.last_step = SS_MAX(growth.last_step, suspect->trend.last_step);
        inquiry->out_of_memory |= !add_to_line(&growth, &lines, suspect);
    }
    ss_map_release(&lines);
    if (growth.verdict == SS_VERDICT_LEAK)
        ss_inquiry_charge_forward_lines(inquiry, &growth);
    ss_vec_sort(&growth.lines, by_rate);
    if (first->trend.shape != SS_SHAPE_VARYING)
        ss_inquiry_name_holder(inquiry, &first->sighting, growth.last_step + 1 - growth.first_step, &growth);
    if (growth.held_by && !(first->sighting.holder.flags & SS_HOLDER_GRAPH))
        name_other_holders(inquiry, group, &growth);
    return growth;
}

static void mark_sites(ss_inquiry *inquiry, const ss_groups *group)
{
    for (size_t i = 0; i < group->members.count; i++) {
        const ss_site_series *site = group->members.items[i]->site;
        inquiry->out_of_memory |=
            !ss_map_put(&inquiry->leaks->sites, ss_leaking_site_key(inquiry->process, site->stack, site->device));
    }
}

static ss_growth_curve draw_curve(ss_inquiry *inquiry, const ss_groups *group)
{
    int64_t steps = inquiry->series.step_count;
    int64_t stride = (steps + CURVE_POINTS - 1) / CURVE_POINTS;
    size_t count = (size_t)((steps + stride - 1) / stride);
    int64_t *bytes = ss_arena_alloc(&inquiry->leaks->arena, count * sizeof *bytes);
    ss_levels total = {0};
    inquiry->out_of_memory |= !bytes;
    for (size_t i = 0; i < group->members.count; i++)
        inquiry->out_of_memory |= !ss_levels_add_changes(&total, &group->members.items[i]->site->levels);
    ss_levels_total(&total);
    for (size_t i = 0; bytes && i < count; i++)
        bytes[i] = ss_levels_at(&total, (int64_t)i * stride).bytes;
    SS_VEC_EACH (const ss_level, level, &total)
        if (bytes && level->step >= 0 && level->step < steps)
            bytes[level->step / stride] = SS_MAX(bytes[level->step / stride], level->bytes);
    ss_vec_release(&total);
    return (ss_growth_curve){bytes, bytes ? count : 0, stride};
}

/* The training steps have already had their say on whatever outlasts an evaluation. */
static bool is_worth_a_word(const ss_inquiry *inquiry, const ss_growth *growth)
{
    if (growth->verdict == SS_VERDICT_LEAK)
        return true;
    if (inquiry->process->batches.count && growth->verdict == SS_VERDICT_SAWTOOTH)
        return false; /* batches on their way to the rank */
    if (growth->verdict == SS_VERDICT_TRIVIAL)
        return !inquiry->between_training;
    return growth->bytes >= SMALLEST_REMARK && (!inquiry->between_training || growth->verdict == SS_VERDICT_UNDECIDED ||
                                                growth->verdict == SS_VERDICT_SAWTOOTH);
}

static int64_t held_on_device(ss_inquiry *inquiry, device_totals *totals, ss_device device, int64_t step)
{
    SS_VEC_EACH (const device_total, total, totals)
        if (total->device == device)
            return ss_levels_at(&total->levels, step).bytes;
    inquiry->out_of_memory |= !ss_vec_push(totals, (device_total){device});
    if (inquiry->out_of_memory)
        return 0;
    ss_levels *levels = &ss_vec_last(totals)->levels;
    SS_VEC_EACH (const ss_site_series, site, &inquiry->series.sites)
        inquiry->out_of_memory |= site->device == device && !ss_levels_add_changes(levels, &site->levels);
    ss_levels_total(levels);
    return ss_levels_at(levels, step).bytes;
}

/* However slow it is, a leak matters once it has doubled what the job holds. */
static void judge_slow_leak(ss_inquiry *inquiry, device_totals *totals, ss_growth *growth)
{
    if (growth->bytes >= SMALLEST_SLOW_LEAK &&
        2 * growth->bytes > held_on_device(inquiry, totals, growth->device, growth->last_step)) {
        growth->reason = "it is slow, but already holds more than all other tensors together";
    } else {
        growth->verdict = SS_VERDICT_TRIVIAL;
        growth->reason = "it would take some ten million steps to matter";
    }
}

static void report_group(ss_inquiry *inquiry, const ss_groups *group, device_totals *totals)
{
    ss_growth growth = add_up(inquiry, group);
    if (growth.verdict == SS_VERDICT_LEAK && growth.bytes_per_step < SS_TRIVIAL_BYTES_PER_STEP)
        judge_slow_leak(inquiry, totals, &growth);
    if (growth.verdict == SS_VERDICT_LEAK)
        mark_sites(inquiry, group);
    if (is_worth_a_word(inquiry, &growth)) {
        growth.curve = draw_curve(inquiry, group);
        ss_inquiry_add_growth(inquiry, &growth);
    } else {
        ss_vec_release(&growth.lines);
    }
}

void ss_inquiry_report_suspects(ss_inquiry *inquiry)
{
    ss_vec_sort(&inquiry->suspects, by_precedence);
    ss_groups groups;
    device_totals totals = {0};
    inquiry->out_of_memory |= !ss_groups_start(&groups, inquiry);
    SS_VEC_EACH (const ss_suspect, leader, &inquiry->suspects) {
        if (leader->is_grouped || leader->verdict == SS_VERDICT_LEVEL || inquiry->out_of_memory)
            continue;
        if (ss_groups_gather(&groups, leader))
            report_group(inquiry, &groups, &totals);
        else
            inquiry->out_of_memory = true;
    }
    SS_VEC_EACH (device_total, total, &totals)
        ss_vec_release(&total->levels);
    ss_vec_release(&totals);
    ss_groups_release(&groups);
}
