#include "record/cap.h"

#include "base/file.h"
#include "base/process_start.h"
#include "base/system_time.h"
#include "capture/max_size.h"
#include "capture/statements.h"
#include "record/session.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORKERS_FOLDER ".workers"

enum {
    FIRST_BOUNDARIES = 8,
    MOST_FIRST_SEGMENTS = 6,
    DEEPEST_WORKER = 4,
    CHILD_SHARES = 8,
    WORKER_LOG_SHARES = 32,
    SMALLEST_LOG_SHARE = 256 << 10,
    FOLDER_BYTES = 4096,
    NS_PER_BYTE = 30,  /* the fastest that workers are taken to write */
    REST_PER_WORK = 50 /* so that thousands of folders cannot make looking at them costly */
};

/* Shares of the cap, in 16ths. What lies above the mark is room for what is written between two looks. */
enum { HIGH_MARK = 13 };

typedef enum worth { ORDINARY, NEAR_PEAK, FIRST, ESSENTIAL } worth;

static const int dropped_down_to[] = {[ORDINARY] = 11, [NEAR_PEAK] = HIGH_MARK, [FIRST] = 15, [ESSENTIAL] = 16};

typedef struct candidate {
    const char *path;
    const char *folder;    /* the one that lacks something once it has gone */
    const char *enrolment; /* set when it is a finished worker's whole folder */
    int64_t bytes, written;
    worth worth;
} candidate;

typedef struct survey {
    const ss_session *session;
    ss_arena arena;
    SS_VEC(candidate) candidates;
    int64_t bytes;
} survey;

static void touch(const char *path)
{
    ss_store_bytes(path, O_CREAT, 0, NULL, 0, NULL);
}

int64_t ss_cap_share_of_child(int64_t max_size)
{
    return SS_MAX(max_size / CHILD_SHARES, (int64_t)SS_SMALLEST_MAX_SIZE);
}

int64_t ss_cap_share_of_log(const ss_cap *cap, int64_t max_size)
{
    bool shares = cap->enrolment && atomic_load(&cap->is_loader_worker);
    return shares ? SS_MAX(max_size / WORKER_LOG_SHARES, (int64_t)SMALLEST_LOG_SHARE) : max_size;
}

void ss_cap_enrol(ss_cap *cap, const char *folder, const char *parent)
{
    const char *name = ss_path_base(folder);
    char workers[PATH_MAX];
    if (!parent || !*parent || strchr(parent, '/'))
        return;
    snprintf(workers, sizeof workers, "%.*s%s/" WORKERS_FOLDER, (int)(name - folder), folder, parent);
    mkdir(workers, 0700);
    if (asprintf(&cap->enrolment, "%s/%s", workers, name) < 0)
        cap->enrolment = NULL;
    else
        touch(cap->enrolment);
}

void ss_cap_note_peaks(ss_cap *cap, const ss_ledger *ledger, uint64_t segment)
{
    for (size_t i = 0; i < ledger->totals.count; i++) {
        if (cap->peaks[i].time != ledger->totals.items[i].peak_time) {
            cap->peaks[i].time = ledger->totals.items[i].peak_time;
            cap->peaks[i].segment = segment;
        }
    }
}

static void follow_training(ss_session *session)
{
    ss_cap *cap = &session->cap;
    pthread_mutex_lock(&session->steps.lock);
    int64_t seen = session->steps.slicer.seen;
    uint64_t boundaries = session->steps.boundaries;
    pthread_mutex_unlock(&session->steps.lock);
    cap->has_workload = seen || boundaries;
    if (!cap->has_workload)
        cap->first_steps_from = session->drain.segments;
    /* Their events may still be in the tail, and so go into the next one. */
    if (!cap->has_first_steps)
        cap->first_steps_to = SS_MIN(session->drain.segments + 1, cap->first_steps_from + MOST_FIRST_SEGMENTS);
    cap->has_first_steps = boundaries >= FIRST_BOUNDARIES;
    if (cap->enrolment && (seen & (SS_SLICE_BACKWARD | SS_SLICE_UPDATE))) {
        unlink(cap->enrolment);
        ss_cap_release(cap);
    }
}

/* The steps around a peak tell what its blocks are for. */
static worth worth_of_own(const ss_session *session, uint64_t segment)
{
    const ss_cap *cap = &session->cap;
    worth found =
        segment == 1 || (segment >= cap->first_steps_from && segment <= cap->first_steps_to) ? FIRST : ORDINARY;
    for (size_t i = 0; i < SS_COUNT(cap->peaks); i++) {
        if (cap->peaks[i].segment == segment)
            return ESSENTIAL;
        if (cap->peaks[i].segment && (cap->peaks[i].segment + 1 == segment || cap->peaks[i].segment == segment + 1))
            found = SS_MAX(found, (worth)NEAR_PEAK);
    }
    return segment + 1 == session->drain.segments ? ESSENTIAL : found;
}

/* Counts the folder's files, and returns it as one candidate. With `by_segment`, each segment is one too, apart from
 * the last, which is being written. */
static candidate survey_files(survey *self, const char *folder, bool by_segment)
{
    candidate whole = {.path = folder, .bytes = FOLDER_BYTES};
    candidate segment = {0};
    ss_paths entries = {0};
    ss_folder_list(folder, &self->arena, &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.items[i];
        struct stat facts;
        if (lstat(path, &facts) != 0)
            continue;
        int64_t written = facts.st_mtim.tv_sec * INT64_C(1000000000) + facts.st_mtim.tv_nsec;
        whole.bytes += facts.st_size;
        whole.written = SS_MAX(whole.written, written);
        if (!by_segment || !ss_ends_with(path, SS_SEGMENT_SUFFIX))
            continue;
        if (segment.path && !ss_vec_push(&self->candidates, segment))
            break;
        segment = (candidate){.path = path, .folder = folder, .bytes = facts.st_size, .written = written};
        if (folder == self->session->folder)
            segment.worth = worth_of_own(self->session, strtoull(ss_path_base(path), NULL, 10));
    }
    ss_vec_release(&entries);
    self->bytes += whole.bytes;
    return whole;
}

/* A folder is named host-pid-random, with no dash in the host. */
static bool has_finished(const char *name)
{
    const char *dash = strchr(name, '-');
    return dash && ss_process_start(strtoll(dash + 1, NULL, 10)) < 0;
}

/* Returns how many there are. A finished one can go once its own workers have. */
static size_t survey_workers(survey *self, const char *parent, int depth)
{
    const char *list = ss_arena_printf(&self->arena, "%s/" WORKERS_FOLDER, parent);
    ss_paths enrolments = {0};
    if (list && depth < DEEPEST_WORKER)
        ss_folder_list(list, &self->arena, &enrolments, NULL);
    size_t count = enrolments.count;
    for (size_t i = 0; i < count; i++) {
        const char *name = ss_path_base(enrolments.items[i]);
        const char *folder =
            ss_arena_printf(&self->arena, "%.*s%s", (int)(ss_path_base(parent) - parent), parent, name);
        if (!folder)
            break;
        bool can_go = !survey_workers(self, folder, depth + 1) && has_finished(name);
        candidate whole = survey_files(self, folder, !can_go);
        whole.folder = self->session->folder;
        whole.enrolment = enrolments.items[i];
        if (can_go && !ss_vec_push(&self->candidates, whole))
            break;
    }
    ss_vec_release(&enrolments);
    return count;
}

static int compare_candidates(const void *left, const void *right)
{
    const candidate *a = left;
    const candidate *b = right;
    if (a->worth != b->worth)
        return SS_COMPARE(a->worth, b->worth);
    return a->written != b->written ? SS_COMPARE(a->written, b->written) : strcmp(a->path, b->path);
}

/* The mark comes first, so that no reader takes the gap for damage. */
static bool drop(const candidate *chosen)
{
    char mark[PATH_MAX];
    snprintf(mark, sizeof mark, "%s/%s", chosen->folder,
             chosen->enrolment ? SS_DROPPED_WORKERS_FILE : SS_DROPPED_SEGMENTS_FILE);
    touch(mark);
    if (!chosen->enrolment)
        return unlink(chosen->path) == 0;
    unlink(chosen->enrolment);
    return ss_folder_remove(chosen->path, NULL) == SS_OK;
}

/* Returns the bytes that are left. */
static int64_t make_room(const ss_session *session)
{
    survey self = {.session = session};
    survey_files(&self, session->folder, true);
    if (session->cap.has_workload) /* otherwise it is a launcher, and they are ranks */
        survey_workers(&self, session->folder, 0);
    int64_t share = session->max_size / 16;
    if (self.bytes > HIGH_MARK * share) {
        ss_vec_sort(&self.candidates, compare_candidates);
        SS_VEC_EACH (const candidate, each, &self.candidates)
            if (self.bytes > dropped_down_to[each->worth] * share && drop(each))
                self.bytes -= each->bytes;
    }
    ss_vec_release(&self.candidates);
    ss_arena_release(&self.arena);
    return self.bytes;
}

void ss_cap_hold(ss_session *session, bool at_once)
{
    ss_cap *cap = &session->cap;
    follow_training(session);
    uint64_t written =
        session->drain.written + session->drain.thinning.written + atomic_load(&session->steps.log.appended);
    int64_t now = ss_system_time(CLOCK_MONOTONIC);
    if (!at_once && now < cap->due_time && written < cap->due_bytes)
        return;
    int64_t work_before = ss_system_time(CLOCK_THREAD_CPUTIME_ID);
    int64_t room = SS_MAX(session->max_size / 16 * HIGH_MARK - make_room(session), 0) + session->max_size / 64;
    int64_t work = ss_system_time(CLOCK_THREAD_CPUTIME_ID) - work_before;
    cap->due_bytes = written + (uint64_t)room / 2;
    cap->due_time = now + SS_MAX(SS_MIN(room, INT64_C(1) << 40) * NS_PER_BYTE, work * REST_PER_WORK);
}

void ss_cap_release(ss_cap *cap)
{
    free(cap->enrolment);
    cap->enrolment = NULL;
}
