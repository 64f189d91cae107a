#include "base/system_time.h"
#include "capture/location.h"
#include "cli/command.h"
#include "model/stored_digest.h"
#include "read/open.h"

#include <unistd.h>

enum { JSON_SCHEMA = 1, QUIET_MS = 500, INTERVAL_MS = 100 };

/* One line on a terminal that shows how far a long read has come. */
typedef struct meter {
    int64_t next_drawing; /* milliseconds */
    bool drawn;
} meter;

static int64_t now_ms(void)
{
    return ss_system_time(CLOCK_MONOTONIC) / 1000000;
}

static void draw(void *context, uint64_t done, uint64_t total)
{
    meter *self = context;
    int64_t now = now_ms();
    if (now < self->next_drawing)
        return;
    self->next_drawing = now + INTERVAL_MS;
    self->drawn = true;
    if (done < total)
        fprintf(stderr, "\rreading: %d%% of %s\033[K", (int)(100.0 * (double)done / (double)total),
                ss_format_bytes((double)total).text);
    else /* a pipe has no size to go by */
        fprintf(stderr, "\rreading: %s\033[K", ss_format_bytes((double)done).text);
}

/* A digest may lie beside the capture that it was made from. */
static ss_status leave_out_digests(ss_trace *trace, ss_error *err)
{
    size_t digests = ss_count_stored_digests(trace);
    if (!digests)
        return SS_OK;
    if (digests == trace->processes.count)
        return ss_fail(err, SS_ERR_NO_DATA, "%s: only ranks, summary and check read digests; give the capture itself",
                       trace->path);
    size_t kept = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (ss_stored_digest(trace->processes.items[i]))
            ss_process_destroy(trace->processes.items[i]);
        else
            trace->processes.items[kept++] = trace->processes.items[i];
    }
    trace->processes.count = kept;
    return ss_trace_add_remark(trace, err, "passed over the digests, which only ranks, summary and check read");
}

static ss_status open_paths(ss_call *call, const char *const *paths, size_t count, ss_trace **out, ss_error *err)
{
    int64_t rank = SS_ALL_RANKS;
    SS_TRY(ss_option_number(call, "rank", &rank, err));
    char latest[PATH_MAX];
    if (!count)
        SS_TRY(ss_latest_capture(latest, sizeof latest, err));
    const char *terminal = getenv("TERM");
    bool can_draw = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    meter progress = {.next_drawing = now_ms() + QUIET_MS};
    ss_open_options options = {.progress = can_draw ? draw : NULL, .context = &progress};
    ss_status status =
        ss_trace_open(count ? paths : (const char *const[]){latest}, count ? count : 1, &options, out, err);
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    SS_TRY(status);
    if (rank != SS_ALL_RANKS)
        SS_TRY(ss_trace_keep_rank(*out, (int)SS_MIN(rank, INT_MAX), err));
    return call->command->reads_digests ? SS_OK : leave_out_digests(*out, err);
}

ss_status ss_call_open(ss_call *call, ss_error *err)
{
    return open_paths(call, (const char *const *)call->operands, call->operand_count, &call->trace, err);
}

ss_status ss_call_open_path(ss_call *call, const char *path, ss_trace **out, ss_error *err)
{
    return open_paths(call, &path, path != NULL, out, err);
}

ss_json *ss_call_answer(ss_call *call, const ss_trace *trace)
{
    call->answered = trace;
    if (!ss_option_text(call, "json"))
        return NULL;
    call->json.stream = call->out;
    ss_json_open(&call->json, NULL, '{');
    ss_json_int(&call->json, "schema", JSON_SCHEMA);
    ss_write_flaws(&call->json, trace);
    return &call->json;
}

static ss_status finish_answer(ss_call *call, ss_error *err)
{
    if (!call->json.stream) {
        ss_print_flaws(call->out, call->answered);
        return SS_OK;
    }
    ss_json_close(&call->json, '}');
    ss_json_flush(&call->json);
    fputc('\n', call->out);
    return call->json.text.failed ? ss_fail_nomem(err) : SS_OK;
}

int ss_report_error(ss_status status, const ss_error *err)
{
    if (status == SS_OK)
        return SS_EXIT_DONE;
    ss_print_line(stderr, "stepscope: %s", err->message);
    return status == SS_ERR_USAGE ? SS_EXIT_USAGE : SS_EXIT_FAILED;
}

int ss_call_command(const ss_command *command, char **words, FILE *out)
{
    ss_error err;
    ss_call call = {.command = command, .out = out};
    ss_status status = ss_options_parse(&call, words, &err);
    if (call.wants_help)
        ss_print_help(out, command);
    else if (status == SS_OK)
        status = command->run(&call, &err);
    if (status == SS_OK && call.answered)
        status = finish_answer(&call, &err);
    ss_buffer_release(&call.json.text);
    ss_summary_release(&call.summary);
    ss_results_release(&call.results);
    ss_results_release(&call.other_results);
    ss_trace_destroy(call.other_trace);
    ss_trace_destroy(call.trace);
    return status == SS_OK ? call.exit_status : ss_report_error(status, &err);
}
