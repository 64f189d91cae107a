#include "present/parts.h"

#include <math.h>

static void write_nanoseconds(ss_json *json, const char *key, double nanoseconds)
{
    ss_json_double(json, key, round(nanoseconds) / 1000);
}

static void write_mean(ss_json *json, const char *key, const ss_spread *spread)
{
    write_nanoseconds(json, key, spread->count ? spread->mean : NAN);
}

static void write_spread(ss_json *json, const ss_spread *spread)
{
    ss_json_int(json, "count", spread->count);
    ss_json_micros_if(json, "total_us", spread->count, spread->total);
    write_mean(json, "mean_us", spread);
    ss_json_micros_if(json, "min_us", spread->count, spread->least);
    ss_json_micros_if(json, "max_us", spread->count, spread->most);
    write_nanoseconds(json, "stddev_us", ss_spread_deviation(spread));
}

static void write_breakdown(ss_json *json, const ss_breakdown *b, bool measured)
{
    ss_time comm = ss_breakdown_time(b, SS_WORK_COMM, 0);
    ss_time exposed = ss_breakdown_time(b, SS_WORK_COMM, SS_WORK_COMPUTE);
    ss_json_micros_if(json, "span_us", measured, ss_breakdown_span(b));
    ss_json_micros_if(json, "busy_us", measured, ss_breakdown_time(b, SS_WORK_ANY, 0));
    ss_json_micros_if(json, "idle_us", measured, b->in[0]);
    ss_json_micros_if(json, "compute_us", measured, ss_breakdown_time(b, SS_WORK_COMPUTE, 0));
    ss_json_micros_if(json, "comm_us", measured, comm);
    ss_json_micros_if(json, "comm_overlapped_us", measured, comm - exposed);
    ss_json_micros_if(json, "comm_exposed_us", measured, exposed);
    ss_json_micros_if(json, "copy_set_us", measured, ss_breakdown_time(b, SS_WORK_COPY, 0) + b->copies_apart);
    ss_json_micros_if(json, "copy_set_exposed_us", measured && !b->copies_apart, b->in[SS_WORK_COPY]);
}

static void write_shares(ss_json *json, const ss_rank_kernels *rank)
{
    static const char *const sets[SS_WORK_ANY + 1] = {"idle", "compute",      "comm",      "compute+comm",
                                                      "copy", "compute+copy", "comm+copy", "compute+comm+copy"};
    SS_JSON_OBJECT (json, "running_us")
        for (unsigned set = 0; set <= SS_WORK_ANY; set++)
            ss_json_micros_if(json, sets[set], rank->work_count, rank->breakdown.in[set]);
    SS_JSON_OBJECT (json, "idle_causes_us")
        for (int cause = 0; cause < SS_IDLE_CAUSE_COUNT; cause++)
            ss_json_micros_if(json, ss_idle_cause_name(cause), rank->work_count, rank->idle[cause]);
}

static void write_streams(ss_json *json, const ss_rank_kernels *rank)
{
    SS_JSON_EACH (json, "streams", const ss_stream_use, use, &rank->streams) {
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
        ss_json_micros_if(json, "full_queue_us", use->longest_queue, use->full_queue_time);
    }
}

static void write_launches(ss_json *json, const ss_launch_figures *launches)
{
    ss_json_int(json, "without_launch", launches->without_launch);
    SS_JSON_OBJECT (json, "launches") {
        SS_JSON_OBJECT (json, "call")
            write_spread(json, &launches->call);
        SS_JSON_OBJECT (json, "delay")
            write_spread(json, &launches->delay);
        ss_json_int(json, "short_work", launches->short_work);
        ss_json_int(json, "slow_calls", launches->slow_calls);
        ss_json_int(json, "long_delays", launches->long_delays);
    }
}

static void write_waits(ss_json *json, const ss_names *names, const ss_kernel_table *waits)
{
    SS_JSON_EACH (json, "waits", const ss_kernel_row, row, &waits->rows) {
        ss_write_op_key(json, names, &row->key.op, SS_BY_NAME | SS_BY_LINE);
        ss_json_string(json, "call", ss_names_text(names, row->key.name));
        write_spread(json, &row->time);
        ss_json_micros(json, "idle_caused_us", row->idle_caused);
    }
}

static void write_copies(ss_json *json, const ss_names *names, const ss_kernel_table *copies)
{
    SS_JSON_EACH (json, "copies", const ss_kernel_row, row, &copies->rows) {
        ss_json_string(json, "name", ss_names_text(names, row->key.name));
        write_spread(json, &row->time);
        ss_json_count(json, "bytes", row->sized_count == row->time.count ? row->bytes : SS_UNKNOWN);
        ss_json_double(json, "gb_per_s", row->timed ? (double)row->timed_bytes / (double)row->timed : NAN);
        ss_json_double(json, "best_gb_per_s", row->timed ? row->best_rate : NAN);
    }
}

static void write_path(ss_json *json, const ss_names *names, const ss_critical_path *path)
{
    SS_JSON_OBJECT_IF (json, "critical_path", path->found) {
        ss_json_count(json, "step", path->step);
        ss_json_micros(json, "total_us", path->total);
        SS_JSON_OBJECT (json, "parts_us")
            for (int part = 0; part < SS_PATH_PART_COUNT; part++)
                ss_json_micros(json, ss_path_part_name(part), path->parts[part]);
        SS_JSON_EACH (json, "contributors", const ss_kernel_row, row, &path->contributors.rows) {
            ss_json_string(json, "name", ss_names_text(names, row->key.name));
            ss_json_string(json, "part", ss_path_part_name(row->kind));
            ss_json_micros(json, "total_us", row->time.total);
        }
    }
}

static void write_rank(ss_json *json, const ss_names *names, const ss_rank_kernels *rank)
{
    ss_json_int(json, "rank", rank->rank);
    write_breakdown(json, &rank->breakdown, rank->work_count);
    write_shares(json, rank);
    write_launches(json, &rank->launches);
    SS_JSON_EACH (json, "steps", const ss_step_breakdown, step, &rank->steps) {
        ss_json_int(json, "step", step->step);
        write_breakdown(json, &step->breakdown, true);
    }
    write_streams(json, rank);
    write_waits(json, names, &rank->waits);
    write_copies(json, names, &rank->copies);
    write_path(json, names, &rank->path);
    SS_JSON_OBJECT_IF (json, "arrivals", rank->arrivals.matched) {
        ss_json_int(json, "collectives", rank->arrivals.matched);
        ss_json_int(json, "last", rank->arrivals.last);
        ss_json_micros(json, "waited_us", rank->arrivals.waited);
        ss_json_micros(json, "kept_waiting_us", rank->arrivals.kept_waiting);
    }
}

static void write_table(ss_json *json, const ss_kernels *kernels, ss_kernel_grouping grouping)
{
    static const char *const keys[SS_KERNEL_GROUPING_COUNT] = {"kernels", "operators", "modules", "lines",
                                                               "annotations"};
    SS_JSON_EACH (json, keys[grouping], const ss_kernel_row, row, &kernels->tables[grouping].rows) {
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
    }
}

static void write_sequences(ss_json *json, const ss_kernels *kernels)
{
    SS_JSON_EACH (json, "sequences", const ss_sequence, sequence, &kernels->sequences) {
        ss_json_string(json, "operator", ss_names_text(&kernels->names, sequence->operator_name));
        ss_json_int(json, "count", sequence->count);
        ss_json_micros(json, "device_us", sequence->device_time);
        ss_json_micros(json, "host_us", sequence->host_time);
        SS_JSON_ARRAY (json, "kernels")
            for (size_t i = 0; i < sequence->length; i++)
                ss_json_string(json, NULL, ss_names_text(&kernels->names, sequence->kernels[i]));
    }
}

static void write_counters(ss_json *json, const ss_kernels *kernels)
{
    const ss_names *names = &kernels->names;
    SS_JSON_EACH (json, "counters", const ss_kernel_row, row, &kernels->counters.rows) {
        ss_json_string(json, "name", ss_names_text(names, row->key.name));
        ss_write_name(json, "operator", ss_names_text(names, row->key.op.name));
        ss_write_name(json, "outermost_operator", ss_names_text(names, row->key.outer));
        ss_json_int(json, "count", row->time.count);
        ss_json_count(json, "flops", row->flops);
        ss_json_count(json, "dram_bytes", row->dram_bytes);
    }
}

void ss_write_kernels(ss_json *json, const ss_kernels *kernels)
{
    SS_JSON_EACH (json, "ranks", const ss_rank_kernels, rank, &kernels->ranks)
        write_rank(json, &kernels->names, rank);
    for (int grouping = 0; grouping < SS_KERNEL_GROUPING_COUNT; grouping++)
        write_table(json, kernels, grouping);
    write_sequences(json, kernels);
    write_counters(json, kernels);
    SS_JSON_EACH (json, "unclassified", const ss_kernel_row, row, &kernels->unclassified.rows) {
        ss_json_string(json, "name", ss_names_text(&kernels->names, row->key.name));
        write_spread(json, &row->time);
    }
}
