/* timeline.h - lays a process out for a timeline viewer: tracks on which ranges nest strictly, and the arrows from a
 * forward operator to its backward node and from a launch to its kernel. */
#ifndef SS_EXPORT_TIMELINE_H
#define SS_EXPORT_TIMELINE_H

#include "export/export.h"

typedef struct ss_track {
    uint32_t index;   /* from 0 in each process */
    int64_t pid, tid; /* the real ones where they are unique; made up for devices and extra tracks */
    const char *name;
    const char *group; /* the name that goes with `pid` */
    bool opens_group;  /* the first track with this pid */
    bool is_stream;
    ss_device device;
    int64_t stream;
    int group_order, order;
} ss_track;

typedef enum ss_flow_kind { SS_FLOW_NONE, SS_FLOW_BACKWARD, SS_FLOW_LAUNCH } ss_flow_kind;

typedef struct ss_flow {
    ss_flow_kind kind;
    bool arrives;
    uint64_t id; /* unique in the file */
} ss_flow;

/* `track` is called before a track is first used. The pointers are valid only during a call. */
typedef struct ss_timeline_writer {
    void (*track)(void *state, const ss_track *track);
    void (*begin)(void *state, const ss_track *track, const ss_open_range *span, ss_flow flow);
    void (*end)(void *state, const ss_track *track, const ss_open_range *span, const ss_event *event);
    /* A mark, a gap or a failed allocation. */
    void (*instant)(void *state, const ss_track *track, const ss_event *event);
    /* An allocation or a free, and the bytes alive on the device after it. */
    void (*memory)(void *state, const ss_track *track, const ss_event *event, int64_t live_bytes);
    /* Steps come last, in order. */
    void (*step)(void *state, const ss_track *track, const ss_step *step, size_t index, bool is_evaluation);
} ss_timeline_writer;

/* What the processes of one file share. Start with a zeroed one, and release `pids` at the end. */
typedef struct ss_timeline {
    ss_map pids;
    int64_t made_up_pids;
    uint64_t flows;
} ss_timeline;

ss_status ss_timeline_write(ss_timeline *timeline, const ss_export_part *part, ss_output *output,
                            const ss_timeline_writer *writer, void *state, ss_error *err);

/* The label of a gap or a failed allocation. */
const char *ss_timeline_instant_name(const ss_event *event);

#endif
