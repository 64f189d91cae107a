/* export.h - writing a trace in the formats of other tools. docs/reference/export.md describes each. */
#ifndef SS_EXPORT_EXPORT_H
#define SS_EXPORT_EXPORT_H

#include "export/output.h"
#include "export/pass.h"
#include "model/trace.h"

/* What a line of folded stacks counts. */
typedef enum ss_weight {
    SS_WEIGHT_TIME,
    SS_WEIGHT_DEVICE_TIME,
    SS_WEIGHT_PEAK,      /* bytes alive at the device's peak */
    SS_WEIGHT_ALLOCATED, /* bytes allocated, freed or not */
    SS_WEIGHT_ALIVE      /* bytes alive at the end */
} ss_weight;

/* The kinds of row in an msmemscope dump that can be left out. */
enum { SS_DUMP_ALLOC = 1, SS_DUMP_FREE = 2, SS_DUMP_LAUNCH = 4, SS_DUMP_ACCESS = 8, SS_DUMP_ALL = 15 };

typedef struct ss_export_options {
    bool has_device;
    ss_device device;
    const char *table;                  /* csv; NULL for the usual one */
    ss_weight weight;                   /* folded */
    unsigned events;                    /* memscope */
    int64_t python_depth, native_depth; /* memscope: the most frames in each stack column */
    bool npu_actions;                   /* raw memory timeline: number the actions as torch_npu does */
} ss_export_options;

typedef struct ss_export {
    ss_trace *trace;              /* writers may add remarks */
    const ss_owner_logs *owners;  /* or NULL */
    SS_VEC(ss_export_part) parts; /* at least one */
    ss_export_options options;
    ss_output *output;
} ss_export;

/* Sets job->parts to the chosen steps of one rank, or of SS_ALL_RANKS. The caller releases that vector. */
ss_status ss_export_choose_parts(ss_export *job, ss_step_range steps, int rank, ss_error *err);

typedef struct ss_export_format {
    const char *name;
    ss_status (*write)(const ss_export *job, ss_error *err);
    const char *suffixes; /* of the file names that imply it, with commas between them */
    const char *options;  /* likewise: which of the options that belong to formats it takes */
    bool is_binary, shows_owners;
} ss_export_format;

/* Ends with a zeroed one. */
extern const ss_export_format ss_export_formats[];

/* A writer may stop early, with SS_OK, when the output has failed: closing the output reports that. */
ss_status ss_export_chrome(const ss_export *job, ss_error *err);
ss_status ss_export_perfetto(const ss_export *job, ss_error *err);
ss_status ss_export_csv(const ss_export *job, ss_error *err);
ss_status ss_export_sqlite(const ss_export *job, ss_error *err);
ss_status ss_export_memscope_csv(const ss_export *job, ss_error *err);
ss_status ss_export_memscope_db(const ss_export *job, ss_error *err);
ss_status ss_export_memory_timeline(const ss_export *job, ss_error *err);
ss_status ss_export_snapshot(const ss_export *job, ss_error *err);
ss_status ss_export_folded(const ss_export *job, ss_error *err);

static inline bool ss_export_wants_device(const ss_export_options *options, ss_device device)
{
    return !options->has_device || options->device == device;
}

/* When the earliest process began. */
static inline ss_time ss_export_origin(const ss_export *job)
{
    ss_time earliest = INT64_MAX;
    for (size_t i = 0; i < job->trace->processes.count; i++)
        earliest = SS_MIN(earliest, job->trace->processes.items[i]->begin);
    return earliest;
}

#endif
