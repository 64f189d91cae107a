#include "record/session/room.h"

#include "base/file.h"
#include "base/process_start.h"
#include "capture/format.h"
#include "capture/process_folder.h"
#include "capture/statements.h"
#include "record/os/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST_WORKER = 4, FOLDER_BYTES = 8192, SMALLEST_WORKER = 512 << 10, WORKER_SHARES = 256 };

/* In 16ths of the cap. Deleting starts above this mark, which leaves room for what is written between two checks. */
enum { HIGH_MARK = 14 };

typedef enum worth { ORDINARY, NEAR_PEAK, FIRST, ESSENTIAL } worth;

static const int dropped_down_to[] = {[ORDINARY] = 12, [NEAR_PEAK] = HIGH_MARK, [FIRST] = 15, [ESSENTIAL] = 16};

typedef struct candidate {
    const char *path;
    const char *folder;    /* gets the marker file when this is deleted */
    const char *enrolment; /* set when it is a finished worker's whole folder */
    int64_t bytes, written;
    worth worth;
} candidate;

typedef struct contents {
    int64_t bytes, written;
    int64_t essential, tail, step_log; /* parts of the bytes */
} contents;

typedef struct inventory {
    const char *folder;
    const ss_room_rules *rules;
    ss_arena arena;
    SS_VEC(candidate) candidates;
    int64_t bytes, set_aside;
    ss_room room;
} inventory;

int64_t ss_room_for_worker(int64_t max_size)
{
    return SS_MAX(max_size / WORKER_SHARES, (int64_t)SMALLEST_WORKER);
}

/* A peak's neighbours are kept too, because they show what its blocks are for. */
static worth worth_of(const ss_room_rules *rules, uint64_t segment)
{
    bool is_first = segment == 1 || (segment >= rules->first_steps_from && segment <= rules->first_steps_to);
    worth found = is_first ? FIRST : ORDINARY;
    for (size_t i = 0; i < SS_COUNT(rules->peaks); i++) {
        uint64_t peak = rules->peaks[i];
        if (peak == segment)
            return ESSENTIAL;
        if (peak && (peak + 1 == segment || peak == segment + 1))
            found = SS_MAX(found, (worth)NEAR_PEAK);
    }
    return found;
}

/* With `by_segment`, each segment becomes a candidate, apart from the last, which is being written. */
static contents measure_files(inventory *self, const char *folder, bool by_segment)
{
    contents found = {.bytes = FOLDER_BYTES};
    candidate segment = {0};
    ss_paths entries = {0};
    ss_folder_list(folder, &self->arena, &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.items[i];
        const char *name = ss_path_base(path);
        struct stat facts;
        if (lstat(path, &facts) != 0)
            continue;
        int64_t written = facts.st_mtim.tv_sec * INT64_C(1000000000) + facts.st_mtim.tv_nsec;
        found.bytes += facts.st_size;
        found.written = SS_MAX(found.written, written);
        found.tail += strcmp(name, SS_TAIL_FILE) == 0 ? facts.st_size : 0;
        found.step_log += strcmp(name, SS_STEPS_FILE) == 0 ? facts.st_size : 0;
        if (!by_segment || !ss_is_segment_name(name))
            continue;
        if (segment.path && !ss_vec_push(&self->candidates, segment))
            break;
        found.essential -= segment.bytes;
        segment = (candidate){.path = path, .folder = folder, .bytes = facts.st_size, .written = written};
        if (folder == self->folder)
            segment.worth = worth_of(self->rules, strtoull(name, NULL, 10));
    }
    ss_vec_release(&entries);
    self->bytes += found.bytes;
    found.essential += found.bytes;
    self->room.essential += by_segment ? found.essential : 0;
    return found;
}

static void measure_rank(inventory *self)
{
    contents found = measure_files(self, self->folder, true);
    if (self->candidates.count)
        ss_vec_last(&self->candidates)->worth = ESSENTIAL; /* the latest steps */
    /* Thinning makes a copy of the step log, of a quarter of its size. */
    self->set_aside = SS_MAX(self->rules->largest_tail - found.tail, 0) + found.step_log / 4;
    self->room.rank_need = found.essential + self->set_aside;
}

/* A folder is named host-pid-random, with no dash in the host. */
static int64_t pid_of(const char *folder)
{
    const char *dash = strchr(ss_path_base(folder), '-');
    return dash ? strtoll(dash + 1, NULL, 10) : 0;
}

/* A pid from another host means nothing here, so such a child has finished only once it has closed its record. */
static bool may_be_running(const char *folder, const char *own_folder)
{
    const char *name = ss_path_base(folder);
    if (strncmp(name, ss_path_base(own_folder), strcspn(name, "-") + 1) == 0)
        return ss_process_start(pid_of(name)) >= 0;
    char tail[PATH_MAX];
    snprintf(tail, sizeof tail, "%s/" SS_TAIL_FILE, folder);
    return access(tail, F_OK) == 0;
}

static void list_enrolments(const char *parent, ss_arena *arena, ss_paths *out)
{
    const char *list = ss_arena_printf(arena, "%s/" SS_WORKERS_FOLDER, parent);
    if (list)
        ss_folder_list(list, arena, out, NULL);
}

size_t ss_count_earlier_workers(const char *folder)
{
    ss_arena arena = {0};
    ss_paths enrolments = {0};
    list_enrolments(folder, &arena, &enrolments);
    int64_t own_start = ss_process_start(getpid());
    size_t count = 0;
    for (size_t i = 0; i < enrolments.count; i++) {
        int64_t pid = pid_of(enrolments.items[i]);
        int64_t start = ss_process_start(pid);
        count += start >= 0 && (start != own_start ? start < own_start : pid < getpid());
    }
    ss_vec_release(&enrolments);
    ss_arena_release(&arena);
    return count;
}

/* Returns the number of workers. A finished worker's folder can be deleted once it has no workers of its own. */
static size_t measure_workers(inventory *self, const char *parent, int depth)
{
    ss_paths enrolments = {0};
    if (depth < DEEPEST_WORKER)
        list_enrolments(parent, &self->arena, &enrolments);
    size_t count = enrolments.count;
    for (size_t i = 0; i < count; i++) {
        const char *name = ss_path_base(enrolments.items[i]);
        const char *folder =
            ss_arena_printf(&self->arena, "%.*s%s", (int)(ss_path_base(parent) - parent), parent, name);
        if (!folder)
            break;
        bool is_running = may_be_running(folder, self->folder);
        bool can_go = !measure_workers(self, folder, depth + 1) && !is_running;
        contents found = measure_files(self, folder, !can_go);
        self->room.running_workers += is_running;
        self->set_aside += is_running ? SS_MAX(ss_room_for_worker(self->rules->max_size) - found.essential, 0) : 0;
        candidate whole = {folder, self->folder, enrolments.items[i], found.bytes, found.written};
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
    if (a->worth == FIRST)
        return strcmp(b->path, a->path); /* the earliest are deleted last */
    return a->written != b->written ? SS_COMPARE(a->written, b->written) : strcmp(a->path, b->path);
}

/* True when it is gone, even if another process deleted it. The marker file is made first, so that no reader takes the
 * gap for damage. */
static bool drop(const candidate *chosen)
{
    char mark[PATH_MAX];
    snprintf(mark, sizeof mark, "%s/%s", chosen->folder,
             chosen->enrolment ? SS_DROPPED_WORKERS_FILE : SS_DROPPED_SEGMENTS_FILE);
    ss_store_bytes(mark, O_CREAT, 0, NULL, 0, NULL);
    if (unlink(chosen->enrolment ? chosen->enrolment : chosen->path) != 0)
        return errno == ENOENT;
    return !chosen->enrolment || ss_process_folder_remove(chosen->path, NULL) == SS_OK;
}

ss_room ss_room_make(const char *folder, const ss_room_rules *rules, bool with_workers, int64_t coming)
{
    inventory self = {.folder = folder, .rules = rules, .bytes = coming};
    measure_rank(&self);
    if (with_workers)
        measure_workers(&self, folder, 0);
    int64_t share = rules->max_size / 16;
    if (self.bytes + self.set_aside > HIGH_MARK * share) {
        ss_vec_sort(&self.candidates, compare_candidates);
        SS_VEC_EACH (const candidate, each, &self.candidates) {
            /* An essential segment is deleted only for bytes that are on disk, not for room that is set aside. */
            int64_t taken = self.bytes + (each->worth == ESSENTIAL ? 0 : self.set_aside);
            if (taken > dropped_down_to[each->worth] * share && drop(each))
                self.bytes -= each->bytes;
        }
    }
    self.room.spare = SS_MAX(HIGH_MARK * share - self.bytes - self.set_aside, 0);
    ss_vec_release(&self.candidates);
    ss_arena_release(&self.arena);
    return self.room;
}
