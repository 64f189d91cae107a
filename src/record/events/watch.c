#include "record/events/watch.h"

#include "base/file.h"
#include "capture/watch_note.h"
#include "record/events/notes.h"
#include "record/events/operators.h"
#include "record/events/ranges.h"
#include "record/thread/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_NAMED_OPERATORS = 4 };

typedef struct watch {
    ss_watch_request request;
    int64_t number, changes;
    uint64_t block_address, checksum;
    ss_non_finite non_finite;
    int64_t noted_flags;
} watch;

/* The operators to blame for a change that is found now, from the outermost inwards. */
typedef struct culprit {
    ss_name names[MAX_NAMED_OPERATORS];
    size_t count;
    uint32_t stack;
    bool has_stack; /* if not, the thread's present one is meant */
} culprit;

atomic_bool ss_watching SS_HOT_DATA;

/* The lock is taken before any of the session's, and is held while watched memory is read. */
static struct {
    pthread_mutex_t lock;
    SS_VEC(watch) watches;
    int64_t last_number;
    uint64_t period;    /* rises each time that the list of watches stops being empty */
    size_t running;     /* threads inside a native operator that began in this period */
    ss_map collectives; /* those that are running: the name, by range */
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_bool expecting;
static _Thread_local uint64_t running_in_period;

static uint32_t stack_of(const culprit *who)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return 0;
    uint32_t stack = who->has_stack ? who->stack : ss_writer_stack(writer);
    for (size_t i = 0; i < who->count; i++)
        stack = ss_define_frame(&writer->recording->definitions,
                                (ss_frame_definition){stack, SS_FRAME_NATIVE, 0, who->names[i], 0});
    ss_writer_leave(writer);
    return stack;
}

static bool save_contents(const watch *self)
{
    char folder[PATH_MAX];
    char path[PATH_MAX + 64];
    ss_writer *writer = self->request.saves_contents ? ss_writer_visit() : NULL;
    if (!writer)
        return false;
    snprintf(folder, sizeof folder, "%s", writer->recording->folder);
    ss_writer_leave(writer);
    snprintf(path, sizeof path, "%s/" SS_WATCH_FOLDER, folder);
    if (ss_folder_create(path, 0700, NULL) != SS_OK)
        return false;
    snprintf(path, sizeof path, "%s/" SS_WATCH_FILE, folder, self->number, self->changes);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = ss_view_write(&self->request.view, file);
    if (close(file) == 0 && written)
        return true;
    unlink(path);
    return false;
}

static void write_note(const watch *self, ss_watch_event event, int64_t flags, const culprit *who)
{
    int saved_errno = errno;
    if (event <= SS_WATCH_CHANGED && save_contents(self))
        flags |= SS_WATCH_SAVED;
    ss_buffer text = {0};
    ss_watch_note_encode(&(ss_watch_note){event, flags, self->changes, self->checksum, self->non_finite.nans,
                                          self->non_finite.infinities, self->non_finite.first,
                                          self->request.description},
                         &text);
    ss_record_note(SS_NOTE_WATCH, ss_buffer_text(&text), who ? stack_of(who) : 0, self->number);
    ss_buffer_release(&text);
    errno = saved_errno;
}

/* Watches stay in the order in which they were made. */
static void end_watch(size_t index, ss_watch_event reason)
{
    watch *self = &shared.watches.items[index];
    write_note(self, reason, 0, NULL);
    memmove(self, self + 1, (--shared.watches.count - index) * sizeof *self);
    ss_watching = shared.watches.count > 0 || expecting;
}

static bool has_moved(const watch *self)
{
    return self->request.storage_word && *self->request.storage_word != self->request.storage_address;
}

static void check(watch *self, const culprit *who)
{
    uint64_t checksum = ss_view_checksum(&self->request.view);
    if (checksum == self->checksum)
        return;
    ss_non_finite before = self->non_finite;
    self->checksum = checksum;
    self->non_finite = ss_view_non_finite(&self->request.view);
    self->changes++;
    int64_t news = (self->non_finite.nans > 0 && !before.nans ? SS_WATCH_NEW_NAN : 0) |
                   (self->non_finite.infinities > 0 && !before.infinities ? SS_WATCH_NEW_INF : 0);
    if (self->changes > self->request.limit && !(news & ~self->noted_flags))
        return;
    self->noted_flags |= news;
    bool concurrent = shared.running || shared.collectives.count;
    write_note(self, SS_WATCH_CHANGED,
               news | (who->count ? SS_WATCH_BY_OPERATOR : 0) | (concurrent ? SS_WATCH_CONCURRENT : 0), who);
}

static void check_all(const culprit *who)
{
    for (size_t i = 0; i < shared.watches.count;) {
        if (has_moved(&shared.watches.items[i]))
            end_watch(i, SS_WATCH_FREED);
        else
            check(&shared.watches.items[i++], who);
    }
}

static void finish(size_t index, ss_watch_event reason)
{
    watch *self = &shared.watches.items[index];
    if (has_moved(self))
        reason = SS_WATCH_FREED;
    if (reason != SS_WATCH_FREED)
        check(self, &(culprit){0});
    end_watch(index, reason);
}

/* Names the thread's open operators. `key` is that of an operator that is ending, or NULL. Returns false when no check
 * is due: nothing is being recorded, or we are inside a native operator, which is blamed for all that it calls. */
static bool find_culprit(const void *key, culprit *who)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return false;
    const ss_open_operator *innermost = writer->innermost;
    size_t depth = (size_t)(innermost - writer->open);
    bool ends = key && innermost->key == key;
    bool is_due = (ends || !key) && !(innermost - ends)->name.is_native;
    *who = (culprit){
        .count = SS_MIN(depth, (size_t)MAX_NAMED_OPERATORS), .stack = innermost->stack, .has_stack = depth > 0};
    for (size_t i = 0; i < who->count; i++)
        who->names[i] = writer->open[depth + 1 - who->count + i].name.id;
    ss_writer_leave(writer);
    return is_due;
}

static void pass_boundary(const culprit *who, bool enters_native)
{
    pthread_mutex_lock(&shared.lock);
    if (running_in_period && running_in_period == shared.period)
        shared.running--;
    check_all(who);
    running_in_period = enters_native ? shared.period : 0;
    shared.running += enters_native;
    pthread_mutex_unlock(&shared.lock);
}

void ss_watch_operator_begin(const ss_operator_fact *fact)
{
    culprit who;
    if (find_culprit(NULL, &who))
        pass_boundary(&who, ss_starts_with(fact->name, "aten::"));
    ss_record_operator_begin(fact);
}

void ss_watch_operator_end(const void *key)
{
    culprit who;
    bool is_due = find_culprit(key, &who);
    ss_record_operator_end(key);
    if (is_due)
        pass_boundary(&who, false);
}

uint64_t ss_watch_range_begin(const ss_range_fact *fact)
{
    uint64_t id = ss_record_range_begin(fact);
    ss_writer *writer = fact->category == SS_CATEGORY_COLLECTIVE ? ss_writer_enter() : NULL;
    if (!writer)
        return id;
    ss_name name = ss_define_name(&writer->recording->definitions, fact->name, fact->name_length);
    ss_writer_leave(writer);
    uint32_t stack = stack_of(&(culprit){0});
    pthread_mutex_lock(&shared.lock);
    uint64_t *slot = ss_map_put(&shared.collectives, id);
    if (slot)
        *slot = ss_map_key(stack, name);
    pthread_mutex_unlock(&shared.lock);
    return id;
}

void ss_watch_range_end(uint64_t id)
{
    ss_record_range_end(id);
    uint64_t known;
    pthread_mutex_lock(&shared.lock);
    if (ss_map_remove(&shared.collectives, id, &known))
        check_all(&(culprit){{(ss_name)known}, 1, (uint32_t)(known >> 32), true});
    pthread_mutex_unlock(&shared.lock);
}

static ss_status find_block(ss_recording *recording, const ss_view *view, uint64_t *block_address, ss_error *err)
{
    uint64_t start = (uintptr_t)view->start;
    ss_live_block found = {0};
    ss_lock_state(recording);
    SS_VEC_EACH (const ss_live_block, block, &recording->state.ledger.blocks)
        if (block->id && block->origin != SS_ORIGIN_SEGMENT && start - block->address < (uint64_t)block->bytes &&
            (!found.id || found.device))
            found = *block;
    ss_unlock_state(recording);
    if (!found.id)
        return ss_fail(err, SS_ERR_USAGE, "0x%" PRIx64 " is not inside any tensor's memory that is on record", start);
    if (found.device)
        return ss_fail(err, SS_ERR_USAGE, "0x%" PRIx64 " is on %s, whose memory the host cannot read", start,
                       ss_device_name(found.device).text);
    uint64_t room = found.address + (uint64_t)found.bytes - start;
    if (ss_view_span(view) > room)
        return ss_fail(err, SS_ERR_USAGE,
                       "%zu bytes from 0x%" PRIx64 " pass the end of its block, %" PRIu64 " bytes on",
                       ss_view_span(view), start, room);
    *block_address = found.address;
    return SS_OK;
}

static ss_status add(const ss_watch_request *request, int64_t *number, ss_error *err)
{
    watch added = {.request = *request};
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return SS_OK;
    ss_status status = find_block(writer->recording, &request->view, &added.block_address, err);
    ss_writer_leave(writer);
    SS_TRY(status);
    if (!ss_vec_reserve(&shared.watches, shared.watches.count + 1))
        return ss_fail_nomem(err);
    *number = added.number = ++shared.last_number;
    added.checksum = ss_view_checksum(&request->view);
    added.non_finite = ss_view_non_finite(&request->view);
    write_note(&added, SS_WATCH_BEGUN, 0, &(culprit){0});
    added.request.description = NULL;
    shared.watches.items[shared.watches.count++] = added;
    return SS_OK;
}

/* At the fork, another thread may have held the lock or been changing the lists. So they are abandoned, not freed. */
static void forget_after_fork(void)
{
    shared =
        (__typeof__(shared)){PTHREAD_MUTEX_INITIALIZER, .last_number = shared.last_number, .period = shared.period};
    ss_watching = expecting = false;
}

__attribute__((constructor)) static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, forget_after_fork);
}

void ss_watch_expect(void)
{
    pthread_mutex_lock(&shared.lock);
    ss_watching = expecting = true;
    pthread_mutex_unlock(&shared.lock);
}

bool ss_watch_is_expected(void)
{
    return expecting;
}

ss_status ss_watch_add(const ss_watch_request *request, int64_t *number, ss_error *err)
{
    *number = 0;
    pthread_mutex_lock(&shared.lock);
    if (!shared.watches.count) {
        shared.period++;
        shared.running = 0;
        ss_map_clear(&shared.collectives);
    }
    ss_watching = true; /* so that a release of the block waits for the lock from here on */
    ss_status status = add(request, number, err);
    ss_watching = shared.watches.count > 0 || expecting;
    pthread_mutex_unlock(&shared.lock);
    return status;
}

static size_t index_of(int64_t number)
{
    size_t index = 0;
    while (index < shared.watches.count && shared.watches.items[index].number != number)
        index++;
    return index;
}

bool ss_watch_remove(int64_t number, bool is_freed)
{
    pthread_mutex_lock(&shared.lock);
    size_t index = index_of(number);
    bool found = index < shared.watches.count;
    if (found)
        finish(index, is_freed ? SS_WATCH_FREED : SS_WATCH_REMOVED);
    pthread_mutex_unlock(&shared.lock);
    return found;
}

bool ss_watch_is_live(int64_t number)
{
    pthread_mutex_lock(&shared.lock);
    bool found = index_of(number) < shared.watches.count;
    pthread_mutex_unlock(&shared.lock);
    return found;
}

void ss_watch_stop_all(void)
{
    if (!ss_watching)
        return;
    pthread_mutex_lock(&shared.lock);
    expecting = false;
    while (shared.watches.count)
        finish(shared.watches.count - 1, SS_WATCH_STOPPED);
    ss_watching = false;
    pthread_mutex_unlock(&shared.lock);
}

void ss_watch_block_freed(uint64_t address)
{
    pthread_mutex_lock(&shared.lock);
    for (size_t i = shared.watches.count; i-- > 0;)
        if (shared.watches.items[i].block_address == address)
            end_watch(i, SS_WATCH_FREED);
    pthread_mutex_unlock(&shared.lock);
}
