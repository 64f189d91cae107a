#include "base/file.h"
#include "base/system_time.h"
#include "capture/location.h"
#include "cli/command.h"
#include "cli/screen.h"
#include "read/open.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>

/* Each panel rests this many times as long as it took to read, so that `top` takes little CPU from the job. */
enum { REST_FACTOR = 9 };
static const double shortest_interval = 0.05;
static const double longest_interval = 3600;

/* The slow panel has a thread of its own, so that keys and step times never wait for it. The thread may outlive the
 * command by a moment, and so this is static. */
static struct {
    pthread_mutex_t lock;
    char path[PATH_MAX];
    double interval;
    char *verdicts;
    double verdicts_time;
    bool is_over;
} view = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double seconds_on(clockid_t clock)
{
    return (double)ss_system_time(clock) / 1e9;
}

static int rest_after(double thread_time)
{
    double rest = (seconds_on(CLOCK_THREAD_CPUTIME_ID) - thread_time) * REST_FACTOR;
    return (int)(fmin(fmax(rest, view.interval), longest_interval) * 1000);
}

/* One panel of the record as it is now; the caller frees it. A capture that cannot be read yet is waited for. */
static char *render(bool wants_verdicts, bool *has_ended)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    ss_error err;
    ss_trace *trace = NULL;
    ss_status status = ss_trace_open((const char *const[]){view.path}, 1, &(ss_open_options){0}, &trace, &err);
    if (status == SS_OK) {
        *has_ended = !ss_job_is_running(trace);
        status = wants_verdicts ? ss_print_verdict_panel(out, trace, &err)
                                : ss_print_progress_panel(out, trace, ss_terminal_columns(stdout), &err);
    }
    if (status != SS_OK && (trace || !wants_verdicts))
        ss_print_line(out, "waiting: %s", err.message);
    ss_trace_destroy(trace);
    fclose(out);
    return text;
}

static void *refresh_verdicts(void *unused)
{
    for (bool is_over = false; !is_over;) {
        double began = seconds_on(CLOCK_MONOTONIC);
        double thread_time = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        bool has_ended;
        char *text = render(true, &has_ended);
        pthread_mutex_lock(&view.lock);
        free(view.verdicts);
        view.verdicts = text;
        view.verdicts_time = began;
        is_over = view.is_over;
        pthread_mutex_unlock(&view.lock);
        poll(NULL, 0, rest_after(thread_time));
    }
    return unused;
}

static void draw(const char *progress)
{
    ss_buffer lines = {0};
    char status[96] = "q leaves; reading memory and findings";
    pthread_mutex_lock(&view.lock);
    ss_buffer_printf(&lines, "%s%s", progress ? progress : "", view.verdicts ? view.verdicts : "");
    if (view.verdicts)
        snprintf(status, sizeof status, "q leaves; memory and findings are %.0f s old",
                 seconds_on(CLOCK_MONOTONIC) - view.verdicts_time);
    pthread_mutex_unlock(&view.lock);
    ss_screen_draw(ss_buffer_text(&lines), status);
    ss_buffer_release(&lines);
}

/* Returns true when the job ended, and false when the user left. */
static bool follow(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, refresh_verdicts, NULL) == 0)
        pthread_detach(thread);
    ss_screen_enter();
    bool has_ended = false;
    for (bool stays = true; stays;) {
        double thread_time = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        char *progress = render(false, &has_ended);
        draw(progress);
        free(progress);
        stays = !has_ended && ss_screen_wait(rest_after(thread_time));
    }
    ss_screen_leave();
    pthread_mutex_lock(&view.lock);
    view.is_over = true;
    pthread_mutex_unlock(&view.lock);
    return has_ended;
}

static ss_status read_request(const ss_call *call, ss_error *err)
{
    const char *interval = ss_option_text(call, "interval");
    char *end = NULL;
    view.interval = interval ? strtod(interval, &end) : 1;
    if ((end && *end) || !(view.interval >= shortest_interval && view.interval <= longest_interval))
        return ss_fail(err, SS_ERR_USAGE, "--interval needs seconds from %g to %g, not '%s'", shortest_interval,
                       longest_interval, interval);
    if (!call->operand_count)
        return ss_latest_capture(view.path, sizeof view.path, err);
    snprintf(view.path, sizeof view.path, "%s", call->operands[0]);
    return SS_OK;
}

static ss_status run(ss_call *call, ss_error *err)
{
    SS_TRY(read_request(call, err));
    bool is_live = !ss_option_text(call, "once") && ss_terminal_is_smart(stdout) && ss_is_folder(view.path);
    if (is_live && !follow())
        return SS_OK;
    SS_TRY(ss_call_open_path(call, view.path, &call->trace, err)); /* by now another capture may be the latest */
    ss_call_answer(call, call->trace);
    SS_TRY(ss_print_progress_panel(stdout, call->trace, ss_terminal_columns(stdout), err));
    return ss_print_verdict_panel(stdout, call->trace, err);
}

const ss_command ss_command_top = {
    .name = "top",
    .purpose = "a live view of a running job: step time, memory, ranks and findings",
    .operands = "[CAPTURE]",
    .example = "stepscope top    # while `stepscope run train.py` runs in another terminal",
    .options = (const ss_option[]){{"interval", 'd', "SECONDS", "the least time between updates; 1 unless given"},
                                   {"once", 0, NULL, "print the view once, as when the output is not a terminal"},
                                   {0}},
    .max_operands = 1,
    .run = run,
};
