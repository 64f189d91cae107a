/* cap.h - decides when to check the size cap, and which segments matter most. room.h does the deleting.
 *
 * Each segment starts with a keyframe, so any segment can be deleted. A child process enrols with its parent, and
 * shares its cap. If the child turns out to train, it is a rank, and gets a cap of its own. A DataLoader worker makes
 * room for its own writes, by the rules that its rank stores in a file. Unless said otherwise, only the drain thread
 * calls these. */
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
    char *parent;                 /* the parent's folder; still set after the enrolment ends */
    atomic_bool is_loader_worker; /* set from any thread */
    bool has_workload, has_first_steps, has_warned;
    ss_room_rules rules, stored_rules;
    int64_t peak_times[UINT8_MAX + 1]; /* one for each of the ledger's devices */
    size_t running_workers;
    /* The folders are measured again at this time, or once this many bytes have been written. */
    int64_t due_time;
    uint64_t due_bytes;
} ss_cap;

/* A child process's `own_share`. It is small, because many workers share one cap and their buffers cannot be
 * deleted. */
int64_t ss_cap_share_of_child(int64_t max_size);
/* The size that sets when the step log is thinned. A DataLoader's workers all share their rank's cap. */
int64_t ss_cap_share_of_log(const ss_cap *cap);
/* `parent` is the name of a folder beside our own. If there is no such folder, the process keeps its own cap. */
void ss_cap_enrol(ss_cap *cap, const char *parent);
/* Any thread of worker number `index` of a DataLoader's `count` may call this. False when the cap has no room for the
 * worker. The caller must then remove its folder. */
bool ss_cap_admit_worker(ss_cap *cap, ss_tail *tail, size_t index, size_t count);
/* Notes that any new peak is in `segment`. The caller holds the state lock. */
void ss_cap_note_peaks(ss_cap *cap, const ss_ledger *ledger, uint64_t segment);
/* Makes room for `coming` more bytes. `segment` is the one being written, and `written` counts all bytes so far. The
 * folders are only measured when the cap may be near. */
void ss_cap_hold(ss_cap *cap, ss_step_log *steps, uint64_t segment, uint64_t written, size_t coming);
void ss_cap_release(ss_cap *cap);

#endif
