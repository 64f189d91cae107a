#include "record/session.h"

#include "base/file.h"
#include "capture/process_folder.h"
#include "record/identity.h"
#include "record/watch.h"
#include "record/writer.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
static ss_session *current;
static uint64_t sessions_started;
static const char *forked_from; /* the name of the parent's folder, in its abandoned session */
static bool parent_had_failed;

static void destroy(ss_session *session)
{
    ss_drain_release(&session->drain);
    ss_cap_release(&session->cap);
    ss_mapped_file_release(&session->tail.file);
    ss_step_log_release(&session->steps);
    ss_definitions_release(&session->definitions);
    ss_vec_release(&session->ranges.open);
    ss_ledger_release(&session->ledger);
    free(session->folder);
    free(session);
}

/* A forked child must never write to its parent's files. Other threads may have been changing the session at the
 * moment of the fork, so it is abandoned and not freed. */
static void forget_in_child(void)
{
    ss_writers_forget_after_fork();
    parent_had_failed = current && (atomic_load(&current->failed) || atomic_load(&current->tail.is_interrupted));
    if (current) {
        forked_from = ss_path_base(current->folder);
        const ss_mapped_file *files[] = {&current->tail.file, &current->definitions.log.file, &current->steps.log.file};
        for (size_t i = 0; i < SS_COUNT(files); i++)
            munmap(files[i]->bytes, files[i]->limit);
    }
    current = NULL;
    pthread_mutex_init(&lifecycle, NULL);
}

bool ss_session_parent_had_failed(void)
{
    return parent_had_failed;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static ss_status open_files(ss_session *session, const char *capture, ss_error *err)
{
    SS_TRY(ss_create_process_folder(capture, &session->folder, err));
    SS_TRY(ss_definitions_create(&session->definitions, session->folder, err));
    session->ledger.definitions = &session->definitions;
    SS_TRY(ss_step_log_create(&session->steps, session->folder, err));
    const char *parent = forked_from ? forked_from : getenv("STEPSCOPE_PARENT");
    session->own_share = parent ? ss_cap_share_of_child(session->max_size) : session->max_size;
    SS_TRY(ss_tail_create(&session->tail, session->folder, session->own_share, err));
    ss_define_identity(session);
    ss_cap_enrol(&session->cap, session->folder, parent);
    return ss_drain_start(session, err);
}

static ss_status start_locked(const char *capture, ss_level level, int64_t max_size, ss_error *err)
{
    if (current)
        return ss_fail(err, SS_ERR_USAGE, "this process is already being recorded, into %s", current->folder);
    ss_session *session = calloc(1, sizeof *session);
    if (!session)
        return ss_fail_nomem(err);
    session->number = ++sessions_started;
    session->level = level;
    session->max_size = max_size;
    ss_clock_start(&session->clock);
    ss_status status = open_files(session, capture, err);
    if (status != SS_OK) {
        destroy(session);
        return status;
    }
    current = session;
    ss_writers_admit(session);
    return SS_OK;
}

ss_status ss_session_start(const char *capture, ss_level level, int64_t max_size, ss_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lifecycle);
    ss_status status = start_locked(capture, level, max_size, err);
    pthread_mutex_unlock(&lifecycle);
    return status;
}

static ss_status close_session(ss_session *session, const char *cut_short, ss_error *err)
{
    if (!ss_writers_dismiss()) {
        /* The files read as after a kill. The session is left alone for the thread that may yet wake up in it. */
        ss_tail_close(&session->tail);
        return ss_fail(err, SS_ERR_IO, "a thread is stuck inside the recorder, so the capture was left open");
    }
    ss_drain_stop(session);
    ss_error stopped;
    bool failed = atomic_load(&session->failed);
    if (failed)
        ss_error_set(&stopped, "recording stopped early: %s", session->failure.message);
    ss_step_log_close(session, failed ? stopped.message : cut_short);
    ss_log_close(&session->definitions.log);
    destroy(session);
    return failed ? ss_fail(err, SS_ERR_IO, "%s", stopped.message) : SS_OK;
}

ss_status ss_session_stop(const char *cut_short, ss_error *err)
{
    ss_watch_stop_all();
    pthread_mutex_lock(&lifecycle);
    ss_session *session = current;
    current = NULL;
    ss_status status =
        session ? close_session(session, cut_short, err) : ss_fail(err, SS_ERR_USAGE, "nothing is being recorded");
    pthread_mutex_unlock(&lifecycle);
    return status;
}

void ss_session_fail(ss_session *session, const ss_error *err)
{
    if (atomic_exchange(&session->failed, true))
        return;
    ss_writers_turn_away(session);
    session->failure = *err;
    /* There is no caller to return this to: it happens inside the program's own calls. */
    bool adds_nothing = session->tail.closing && atomic_load(&session->losses.was_said);
    if (!adds_nothing)
        dprintf(STDERR_FILENO, "stepscope: recording stopped, and the program goes on: %s\n", err->message);
}

void ss_record_property(const char *key, const char *value)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_define_property(writer->session, key, value);
    ss_writer_leave(writer);
}

void ss_record_loader_worker(size_t index, size_t count)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_define_property(writer->session, "role", "loader_worker");
    bool fits = ss_cap_admit_worker(writer->session, index, count);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", writer->session->folder);
    ss_writer_leave(writer);
    ss_error ignored;
    if (!fits && ss_session_stop(NULL, &ignored) == SS_OK)
        ss_process_folder_remove(folder, NULL);
}

bool ss_session_folder(char *path, size_t size)
{
    pthread_mutex_lock(&lifecycle);
    bool found = current && (size_t)snprintf(path, size, "%s", current->folder) < size;
    pthread_mutex_unlock(&lifecycle);
    return found;
}
