#include "record/session/cap.h"

#include "base/file.h"
#include "base/system_time.h"
#include "capture/format.h"
#include "capture/max_size.h"
#include "capture/statements.h"
#include "record/os/message.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_BOUNDARIES = 8,
    MOST_FIRST_SEGMENTS = 6,
    USUAL_THREADS = 3,
    SMALLEST_LOG_SHARE = 256 << 10,
    ROOMY_CAP = 64 << 20, /* from this size on, every worker is admitted without a check */
    NS_PER_BYTE = 30,     /* we assume that other children write no faster than this */
    REST_PER_WORK = 50    /* times the cost of a check, which is high with thousands of folders */
};

/* Divisors of the cap. Between two checks a rank writes at most 1/UNSEEN_SHARES of it, and so do its workers
 * together. */
enum { CHILD_SHARES = 8, WORKER_TAIL_SHARES = 64, WORKER_LOG_SHARES = 32, UNSEEN_SHARES = 32, MANY_WORKERS = 32 };

int64_t ss_cap_share_of_child(int64_t max_size)
{
    return SS_MAX(max_size / CHILD_SHARES, (int64_t)SS_SMALLEST_MAX_SIZE);
}

static bool serves_rank(const ss_cap *cap)
{
    return cap->enrolment && atomic_load(&cap->is_loader_worker);
}

int64_t ss_cap_share_of_log(const ss_cap *cap)
{
    if (serves_rank(cap))
        return SS_MAX(cap->max_size / WORKER_LOG_SHARES, (int64_t)SMALLEST_LOG_SHARE);
    int64_t workers = (int64_t)cap->running_workers * ss_room_for_worker(cap->max_size);
    return SS_MAX(cap->max_size - workers - 2 * cap->rules.largest_tail, ss_cap_share_of_child(cap->max_size) / 2);
}

void ss_cap_enrol(ss_cap *cap, const char *parent)
{
    const char *folder = cap->folder;
    const char *name = ss_path_base(folder);
    char path[PATH_MAX];
    if (!parent || !*parent || *parent == '.' || strchr(parent, '/'))
        return;
    snprintf(path, sizeof path, "%.*s%s", (int)(name - folder), folder, parent);
    cap->parent = ss_is_folder(path) ? strdup(path) : NULL;
    if (!cap->parent)
        return;
    snprintf(path, sizeof path, "%s/" SS_WORKERS_FOLDER, cap->parent);
    mkdir(path, 0700);
    if (asprintf(&cap->enrolment, "%s/%s", path, name) < 0)
        cap->enrolment = NULL;
    else
        ss_store_bytes(cap->enrolment, O_CREAT, 0, NULL, 0, NULL);
}

/* If the rank has stored no rules yet, no segment of its needs protecting. */
static ss_room make_room_in_rank(const ss_cap *cap, int64_t coming)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SS_CAP_RULES_FILE, cap->parent);
    ss_room_rules rules = {0};
    ss_buffer stored = {0};
    if (ss_file_read(path, sizeof rules, &stored, NULL) == SS_OK && stored.length == sizeof rules)
        memcpy(&rules, stored.bytes, sizeof rules);
    ss_buffer_release(&stored);
    rules.max_size = SS_MAX(rules.max_size, cap->max_size);
    return ss_room_make(cap->parent, &rules, true, coming);
}

static int64_t in_whole_mebibytes(int64_t bytes)
{
    return (bytes + (1 << 20) - 1) >> 20;
}

/* Only the worker that creates the marker file prints the warning. */
static void turn_away(const ss_cap *cap, int64_t fitting, int64_t all, int64_t needed)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SS_WORKERS_FOLDER "/%s", cap->parent, ss_path_base(cap->folder));
    unlink(path);
    snprintf(path, sizeof path, "%s/" SS_UNRECORDED_WORKERS_FILE, cap->parent);
    if (ss_store_bytes(path, O_CREAT | O_EXCL, 0, NULL, 0, NULL) == SS_OK)
        ss_say("stepscope: the size cap has room for %" PRId64 " of %" PRId64 " DataLoader workers, so the rest run "
               "unrecorded; all of them need --max-size %" PRId64 "M\n",
               fitting, all, in_whole_mebibytes(needed));
}

bool ss_cap_admit_worker(ss_cap *cap, ss_tail *tail, size_t index, size_t count)
{
    atomic_store(&cap->is_loader_worker, true);
    ss_tail_fit(tail, SS_MAX(cap->max_size / WORKER_TAIL_SHARES, (int64_t)SS_SMALLEST_MAX_SIZE));
    if (!cap->parent || cap->max_size >= ROOMY_CAP)
        return true;
    /* Earlier workers of the same loader may not have enrolled yet, so its index counts too. */
    size_t earlier = ss_count_earlier_workers(cap->parent);
    int64_t place = (int64_t)SS_MAX(earlier, index) + 1;
    int64_t each = ss_room_for_worker(cap->max_size);
    int64_t rank = SS_SMALLEST_MAX_SIZE;
    if (rank + place * each <= cap->max_size) {
        int64_t need = make_room_in_rank(cap, 0).rank_need;
        rank = SS_MAX(rank, need);
    }
    if (rank + place * each <= cap->max_size)
        return true;
    int64_t all = place + (int64_t)(count > index ? count - index - 1 : 0);
    turn_away(cap, SS_MAX(cap->max_size - rank, 0) / each, all, rank + all * each);
    return false;
}

void ss_cap_note_peaks(ss_cap *cap, const ss_ledger *ledger, uint64_t segment)
{
    for (size_t i = 0; i < ledger->totals.count; i++) {
        if (cap->peak_times[i] != ledger->totals.items[i].peak_time) {
            cap->peak_times[i] = ledger->totals.items[i].peak_time;
            cap->rules.peaks[i] = (uint32_t)segment;
        }
    }
}

static void follow_training(ss_cap *cap, ss_step_log *steps, uint32_t segment)
{
    pthread_mutex_lock(&steps->lock);
    int64_t seen = steps->slicer.seen;
    uint64_t boundaries = steps->boundaries;
    pthread_mutex_unlock(&steps->lock);
    cap->has_workload = seen || boundaries;
    if (!cap->has_workload)
        cap->rules.first_steps_from = segment;
    /* The first steps' events may still be in the tail, and so go into the next segment. */
    if (!cap->has_first_steps)
        cap->rules.first_steps_to = SS_MIN(segment + 1, cap->rules.first_steps_from + MOST_FIRST_SEGMENTS);
    cap->has_first_steps = boundaries >= FIRST_BOUNDARIES;
    if (cap->enrolment && !serves_rank(cap) && (seen & (SS_SLICE_BACKWARD | SS_SLICE_UPDATE))) {
        unlink(cap->enrolment);
        free(cap->enrolment);
        cap->enrolment = NULL;
    }
}

static void store_rules(ss_cap *cap)
{
    cap->rules.max_size = cap->max_size;
    cap->rules.largest_tail = (int64_t)(ss_tail_most_full(cap->own_share) + USUAL_THREADS) * SS_CHUNK_SIZE;
    if (memcmp(&cap->rules, &cap->stored_rules, sizeof cap->rules) == 0)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SS_CAP_RULES_FILE, cap->folder);
    ss_store_bytes(path, O_CREAT, 0, &cap->rules, sizeof cap->rules, NULL);
    cap->stored_rules = cap->rules;
}

/* It only warns. If a leak's blocks have filled the cap, stopping would lose the record of that leak. */
static void warn_if_too_small(ss_cap *cap, int64_t essential)
{
    if (essential <= cap->max_size || cap->has_warned)
        return;
    cap->has_warned = true;
    ss_say("stepscope: the size cap has been passed by what cannot be dropped: names, stacks and live blocks; "
           "this job needs at least --max-size %" PRId64 "M\n",
           in_whole_mebibytes(2 * essential));
}

static void look(ss_cap *cap, uint64_t written, int64_t coming)
{
    int64_t unseen = cap->max_size / UNSEEN_SHARES;
    if (serves_rank(cap)) {
        size_t workers = make_room_in_rank(cap, coming).running_workers;
        cap->due_bytes = written + (uint64_t)unseen / SS_MAX(workers, 1U);
        return;
    }
    int64_t work_before = ss_system_time(CLOCK_THREAD_CPUTIME_ID);
    /* A process with no workload is a launcher. Its children are ranks, which have caps of their own. */
    ss_room room = ss_room_make(cap->folder, &cap->rules, cap->has_workload, coming);
    int64_t work = ss_system_time(CLOCK_THREAD_CPUTIME_ID) - work_before;
    warn_if_too_small(cap, room.essential);
    cap->running_workers = room.running_workers;
    cap->due_bytes = written + (uint64_t)unseen;
    int64_t rest = SS_MIN(room.spare + unseen, INT64_C(1) << 40) * NS_PER_BYTE;
    cap->due_time = ss_system_time(CLOCK_MONOTONIC) + SS_MAX(rest, work * REST_PER_WORK);
}

static bool is_look_due(const ss_cap *cap, uint64_t written)
{
    if (!serves_rank(cap))
        return written >= cap->due_bytes || ss_system_time(CLOCK_MONOTONIC) >= cap->due_time;
    return written >= (cap->due_bytes ? cap->due_bytes : (uint64_t)cap->max_size / UNSEEN_SHARES / MANY_WORKERS);
}

void ss_cap_hold(ss_cap *cap, ss_step_log *steps, uint64_t segment, uint64_t written, size_t coming)
{
    follow_training(cap, steps, (uint32_t)segment);
    if (!serves_rank(cap))
        store_rules(cap);
    if (is_look_due(cap, written + coming))
        look(cap, written + coming, (int64_t)coming);
}

void ss_cap_release(ss_cap *cap)
{
    free(cap->enrolment);
    free(cap->parent);
}
