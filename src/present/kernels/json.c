#include "present/kernels/output.h"

#include "present/op_key.h"

#include <math.h>

static void write_nanoseconds(ss_json *json, const char *key, double nanoseconds)
{
    ss_json_double(json, key, round(nanoseconds) / 1000);
}

static void write_time(ss_json *json, const char *key, ss_time time, bool measured)
{
    if (measured)
        ss_json_micros(json, key, time);
    else
        ss_json_null(json, key);
}

static void write_mean(ss_json *json, const char *key, const ss_spread *spread)
{
    write_nanoseconds(json, key, spread->count ? spread->mean : NAN);
}

static void write_spread(ss_json *json, const ss_spread *spread)
{
    ss_json_int(json, "count", spread->count);
    write_time(json, "total_us", spread->total, spread->count);
    write_mean(json, "mean_us", spread);
    write_time(json, "min_us", spread->least, spread->count);
    write_time(json, "max_us", spread->most, spread->count);
    write_nanoseconds(json, "stddev_us", ss_spread_deviation(spread));
}

static void write_breakdown(ss_json *json, const ss_breakdown *b, bool measured)
{
    ss_time comm = ss_breakdown_time(b, SS_WORK_COMM, 0);
    ss_time exposed = ss_breakdown_time(b, SS_WORK_COMM, SS_WORK_COMPUTE);
    write_time(json, "span_us", ss_breakdown_span(b), measured);
    write_time(json, "busy_us", ss_breakdown_time(b, SS_WORK_ANY, 0), measured);
    write_time(json, "idle_us", b->in[0], measured);
    write_time(json, "compute_us", ss_breakdown_time(b, SS_WORK_COMPUTE, 0), measured);
    write_time(json, "comm_us", comm, measured);
    write_time(json, "comm_overlapped_us", comm - exposed, measured);
    write_time(json, "comm_exposed_us", exposed, measured);
    write_time(json, "copy_set_us", ss_breakdown_time(b, SS_WORK_COPY, 0) + b->copies_apart, measured);
    write_time(json, "copy_set_exposed_us", b->in[SS_WORK_COPY], measured && !b->copies_apart);
}

static void write_shares(ss_json *json, const ss_rank_kernels *rank)
{
    static const char *const sets[SS_WORK_ANY + 1] = {"idle", "compute",      "comm",      "compute+comm",
                                                      "copy", "compute+copy", "comm+copy", "compute+comm+copy"};
    ss_json_begin_object(json, "running_us");
    for (unsigned set = 0; set <= SS_WORK_ANY; set++)
        write_time(json, sets[set], rank->breakdown.in[set], rank->work_count);
    ss_json_end_object(json);
    ss_json_begin_object(json, "idle_causes_us");
    for (int cause = 0; cause < SS_IDLE_CAUSE_COUNT; cause++)
        write_time(json, ss_idle_cause_name(cause), rank->idle[cause], rank->work_count);
    ss_json_end_object(json);
}

static void write_steps(ss_json *json, const ss_rank_kernels *rank)
{
    ss_json_begin_array(json, "steps");
    SS_VEC_EACH (const ss_step_breakdown, step, &rank->steps) {
        ss_json_begin_object(json, NULL);
        ss_json_int(json, "step", step->step);
        write_breakdown(json, &step->breakdown, true);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_streams(ss_json *json, const ss_rank_kernels *rank)
{
    ss_json_begin_array(json, "streams");
    SS_VEC_EACH (const ss_stream_use, use, &rank->streams) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "device", ss_device_name(use->device).text);
        ss_json_int(json, "stream", use->id);
        ss_json_int(json, "count", use->count);
        ss_json_micros(json, "busy_us", use->busy);
        ss_json_micros(json, "host_wait_us", use->host_wait);
        ss_json_micros(json, "kernel_wait_us", use->kernel_wait);
        ss_json_micros(json, "other_wait_us", use->other_wait);
        ss_json_micros(json, "unknown_wait_us", use->unknown_wait);
        ss_json_count(json, "max_queue", use->longest_queue ? use->longest_queue : SS_UNKNOWN);
        ss_json_double(json, "mean_queue", use->queue_time ? use->queue_area / (double)use->queue_time : NAN);
        write_time(json, "full_queue_us", use->full_queue_time, use->longest_queue);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_launches(ss_json *json, const ss_launch_figures *launches)
{
    ss_json_int(json, "without_launch", launches->without_launch);
    ss_json_begin_object(json, "launches");
    ss_json_begin_object(json, "call");
    write_spread(json, &launches->call);
    ss_json_end_object(json);
    ss_json_begin_object(json, "delay");
    write_spread(json, &launches->delay);
    ss_json_end_object(json);
    ss_json_int(json, "short_work", launches->short_work);
    ss_json_int(json, "slow_calls", launches->slow_calls);
    ss_json_int(json, "long_delays", launches->long_delays);
    ss_json_end_object(json);
}

static void write_waits(ss_json *json, const ss_names *names, const ss_kernel_table *waits)
{
    ss_json_begin_array(json, "waits");
    SS_VEC_EACH (const ss_kernel_row, row, &waits->rows) {
        ss_json_begin_object(json, NULL);
        ss_write_op_key(json, names, &row->key.op, SS_BY_NAME | SS_BY_LINE);
        ss_json_string(json, "call", ss_names_text(names, row->key.name));
        write_spread(json, &row->time);
        ss_json_micros(json, "idle_caused_us", row->idle_caused);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_copies(ss_json *json, const ss_names *names, const ss_kernel_table *copies)
{
    ss_json_begin_array(json, "copies");
    SS_VEC_EACH (const ss_kernel_row, row, &copies->rows) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "name", ss_names_text(names, row->key.name));
        write_spread(json, &row->time);
        ss_json_count(json, "bytes", row->sized_count == row->time.count ? row->bytes : SS_UNKNOWN);
        ss_json_double(json, "gb_per_s", row->timed ? (double)row->timed_bytes / (double)row->timed : NAN);
        ss_json_double(json, "best_gb_per_s", row->timed ? row->best_rate : NAN);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_path(ss_json *json, const ss_names *names, const ss_critical_path *path)
{
    if (!path->found) {
        ss_json_null(json, "critical_path");
        return;
    }
    ss_json_begin_object(json, "critical_path");
    ss_json_count(json, "step", path->step);
    ss_json_micros(json, "total_us", path->total);
    ss_json_begin_object(json, "parts_us");
    for (int part = 0; part < SS_PATH_PART_COUNT; part++)
        ss_json_micros(json, ss_path_part_name(part), path->parts[part]);
    ss_json_end_object(json);
    ss_json_begin_array(json, "contributors");
    SS_VEC_EACH (const ss_kernel_row, row, &path->contributors.rows) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "name", ss_names_text(names, row->key.name));
        ss_json_string(json, "part", ss_path_part_name(row->kind));
        ss_json_micros(json, "total_us", row->time.total);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
    ss_json_end_object(json);
}

static void write_arrivals(ss_json *json, const ss_arrivals *arrivals)
{
    if (!arrivals->matched) {
        ss_json_null(json, "arrivals");
        return;
    }
    ss_json_begin_object(json, "arrivals");
    ss_json_int(json, "collectives", arrivals->matched);
    ss_json_int(json, "last", arrivals->last);
    ss_json_micros(json, "waited_us", arrivals->waited);
    ss_json_micros(json, "kept_waiting_us", arrivals->kept_waiting);
    ss_json_end_object(json);
}

static void write_rank(ss_json *json, const ss_names *names, const ss_rank_kernels *rank)
{
    ss_json_begin_object(json, NULL);
    ss_json_int(json, "rank", rank->rank);
    write_breakdown(json, &rank->breakdown, rank->work_count);
    write_shares(json, rank);
    write_launches(json, &rank->launches);
    write_steps(json, rank);
    write_streams(json, rank);
    write_waits(json, names, &rank->waits);
    write_copies(json, names, &rank->copies);
    write_path(json, names, &rank->path);
    write_arrivals(json, &rank->arrivals);
    ss_json_end_object(json);
}

static void write_table(ss_json *json, const ss_kernels *kernels, ss_kernel_grouping grouping)
{
    static const char *const keys[SS_KERNEL_GROUPING_COUNT] = {"kernels", "operators", "modules", "lines",
                                                               "annotations"};
    ss_json_begin_array(json, keys[grouping]);
    SS_VEC_EACH (const ss_kernel_row, row, &kernels->tables[grouping].rows) {
        ss_json_begin_object(json, NULL);
        if (ss_kernel_grouping_op_bits(grouping))
            ss_write_op_key(json, &kernels->names, &row->key.op, ss_kernel_grouping_op_bits(grouping));
        else
            ss_json_string(json, "name", row->key.name ? ss_names_text(&kernels->names, row->key.name) : "(none)");
        if (grouping == SS_KERNELS_BY_NAME)
            ss_json_bool(json, "communication", row->kind == SS_CATEGORY_COMM_KERNEL);
        write_spread(json, &row->time);
        write_mean(json, "mean_delay_us", &row->delay);
        if (grouping == SS_KERNELS_BY_OPERATOR)
            write_mean(json, "mean_to_launch_us", &row->to_launch);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_sequences(ss_json *json, const ss_kernels *kernels)
{
    ss_json_begin_array(json, "sequences");
    SS_VEC_EACH (const ss_sequence, sequence, &kernels->sequences) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "operator", ss_names_text(&kernels->names, sequence->operator_name));
        ss_json_int(json, "count", sequence->count);
        ss_json_micros(json, "device_us", sequence->device_time);
        ss_json_micros(json, "host_us", sequence->host_time);
        ss_json_begin_array(json, "kernels");
        for (size_t i = 0; i < sequence->length; i++)
            ss_json_string(json, NULL, ss_names_text(&kernels->names, sequence->kernels[i]));
        ss_json_end_array(json);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_counters(ss_json *json, const ss_kernels *kernels)
{
    const ss_names *names = &kernels->names;
    ss_json_begin_array(json, "counters");
    SS_VEC_EACH (const ss_kernel_row, row, &kernels->counters.rows) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "name", ss_names_text(names, row->key.name));
        ss_json_string(json, "operator", row->key.op.name ? ss_names_text(names, row->key.op.name) : NULL);
        ss_json_string(json, "outermost_operator", row->key.outer ? ss_names_text(names, row->key.outer) : NULL);
        ss_json_int(json, "count", row->time.count);
        ss_json_count(json, "flops", row->flops);
        ss_json_count(json, "dram_bytes", row->dram_bytes);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_unclassified(ss_json *json, const ss_kernels *kernels)
{
    ss_json_begin_array(json, "unclassified");
    SS_VEC_EACH (const ss_kernel_row, row, &kernels->unclassified.rows) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "name", ss_names_text(&kernels->names, row->key.name));
        write_spread(json, &row->time);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_write_kernels(ss_json *json, const ss_kernels *kernels)
{
    ss_json_begin_array(json, "ranks");
    SS_VEC_EACH (const ss_rank_kernels, rank, &kernels->ranks)
        write_rank(json, &kernels->names, rank);
    ss_json_end_array(json);
    for (int grouping = 0; grouping < SS_KERNEL_GROUPING_COUNT; grouping++)
        write_table(json, kernels, grouping);
    write_sequences(json, kernels);
    write_counters(json, kernels);
    write_unclassified(json, kernels);
}
