/* step_log.h - takes the raw facts of training, and logs slices, live bytes per site, peaks and notes.
 *
 * Slices follow one thread, the one that trains. Activities on any thread are recorded as ranges. */
#ifndef SS_RECORD_STEP_LOG_H
#define SS_RECORD_STEP_LOG_H

#include "record/delay.h"
#include "record/log.h"
#include "record/usage.h"
#include "steps/live_step.h"
#include "steps/slicer.h"

#include <pthread.h>

typedef struct ss_session ss_session;
typedef struct ss_writer ss_writer;

enum { SS_STEP_LOG_WINDOW = 16 << 20 }; /* holds the totals of as many sites as there can be */

/* The three counts of an ss_sample_count share one word. */
enum { SS_SAMPLE_BITS = 21, SS_SAMPLE_MASK = (1 << SS_SAMPLE_BITS) - 1 };
typedef enum ss_sample_kind { SS_SAMPLE_PLAIN, SS_SAMPLE_FETCHING, SS_SAMPLE_PREPARING } ss_sample_kind;

typedef struct ss_step_log {
    pthread_mutex_t lock;
    ss_log log;
    ss_slicer slicer;
    ss_live_step live;
    ss_usage_meter meter;
    ss_usage usage; /* as last read */
    ss_delay_meter delay;
    _Atomic uint64_t samples;          /* of the training thread since its last fact, counted by kind */
    _Atomic uint64_t accounted_slices; /* in a row, with next to no time for samples to explain */
    uint32_t training_thread;
    size_t suspended;            /* activities of its greenlets that are not running */
    _Atomic uint64_t boundaries; /* slices that may have ended a step */
    uint64_t snapshots;
    ss_batch_size noted_batch;
    bool queues_collectives;
    bool has_lost_totals;      /* sites and peaks must all be logged again */
    _Atomic int64_t pause_end; /* of the latest wait for the disk */
} ss_step_log;

/* What ss_record_activity_begin() hands to the end. */
typedef struct ss_activity_ticket {
    uint64_t range;
    bool sliced;
} ss_activity_ticket;

/* A zeroed one is empty. */
typedef struct ss_open_activities {
    uint64_t session_number;
    ss_activity_kind kinds[SS_MAX_OPEN_ACTIVITIES];
    size_t depth;
} ss_open_activities;

ss_status ss_step_log_create(ss_step_log *steps, const char *folder, ss_error *err);
/* Once no thread writes any more, logs the last slice. */
void ss_step_log_finish(ss_session *session);
/* After that. `cut_short` says why the record is not whole, or is NULL. */
void ss_step_log_close(ss_session *session, const char *cut_short);
void ss_step_log_release(ss_step_log *steps);

/* PyTorch wraps a backward pass and an update in Python that cannot be intercepted, and that can be a third of a short
 * one. The first of these says that the thread's next such activity really begins now; the second
 * that its last update only ended now. */
SS_API void ss_record_prelude(void);
SS_API void ss_record_update_coda(void);

SS_API ss_activity_ticket ss_record_activity_begin(const ss_activity *activity);
/* Returns how many possible step ends there have been when this is one, and otherwise 0. */
SS_API uint64_t ss_record_activity_end(const ss_activity *activity, ss_activity_ticket ticket);
/* The thread now runs another greenlet, which is inside `resumed`. Returns what the one before it is inside. */
SS_API ss_open_activities ss_record_exchange_activities(ss_open_activities resumed);
/* The program's own word: SS_SLICE_STEP_END or SS_SLICE_STEP_BEGINS. Returns that count too. */
SS_API uint64_t ss_record_step_boundary(int64_t flag);
/* How many steps have ended by the rules of live_step.h, and the sums of the last. 0 with no recording. */
SS_API int64_t ss_record_latest_step(ss_slice *step);
/* The thread is about to block. Returns the time, or 0 when its waits are no part of a step. */
int64_t ss_record_wait_begin(void);
/* That wait has ended, and was for a collective; or `only_queued` one on a device. */
void ss_record_wait_for_collective(int64_t began, bool only_queued);
/* The thread has waited for the disk since `began`. Not under the step log's lock. */
void ss_step_log_add_pause(const ss_writer *writer, int64_t began);
/* A fact that outlives the segments. `stack` may be 0. */
SS_API void ss_record_note(const char *topic, const char *text, uint32_t stack, int64_t value);

#endif
