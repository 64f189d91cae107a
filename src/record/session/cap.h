/* cap.h - when a process makes room under the size cap (room.h), and what it keeps. For the drain thread.
 *
 * Each segment opens with a keyframe, so whole ones can go. A child process enrols with its parent, and leaves again
 * when it turns out to train: it is then a rank, with a cap of its own. A DataLoader's worker makes room for what it
 * writes, by the rules that its rank leaves in a file. */
#ifndef SS_RECORD_SESSION_CAP_H
#define SS_RECORD_SESSION_CAP_H

#include "record/session/room.h"
#include "record/store/ledger.h"
#include "record/store/step_log.h"
#include "record/store/tail.h"

#include <stdatomic.h>

typedef struct ss_cap {
    const char *folder; /* this process's own */
    int64_t max_size;
    int64_t own_share;            /* the part of max_size that sets the size of buffers and segments */
    char *enrolment;              /* our entry in the parent's folder, or NULL */
    char *parent;                 /* that folder; it stays set */
    atomic_bool is_loader_worker; /* set from any thread */
    bool has_workload, has_first_steps, has_warned;
    ss_room_rules rules, stored_rules;
    int64_t peak_times[UINT8_MAX + 1]; /* like the ledger's totals */
    size_t running_workers;
    /* The folders are looked at again when either is reached. */
    int64_t due_time;
    uint64_t due_bytes;
} ss_cap;

/* What a child process sizes its buffers and segments by. Those cannot be deleted, and many workers share one cap. */
int64_t ss_cap_share_of_child(int64_t max_size);
/* The size that the step log is thinned against. A DataLoader's workers all share their rank's cap. */
int64_t ss_cap_share_of_log(const ss_cap *cap);
/* `parent` is the name of a folder beside `folder`. Where there is none, the process stands alone. */
void ss_cap_enrol(ss_cap *cap, const char *parent);
/* For any thread of worker number `index` of a DataLoader's `count`. False when the cap has no room for it; its
 * folder is then the caller's to remove. */
bool ss_cap_admit_worker(ss_cap *cap, ss_tail *tail, size_t index, size_t count);
/* At a cut, under the state lock: the events so far go into `segment`. */
void ss_cap_note_peaks(ss_cap *cap, const ss_ledger *ledger, uint64_t segment);
/* Deletes what has to go before `coming` bytes are written. It only looks when the cap may be near. */
void ss_cap_hold(ss_cap *cap, ss_step_log *steps, uint64_t segment, uint64_t written, size_t coming);
void ss_cap_release(ss_cap *cap);

#endif
