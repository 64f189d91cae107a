/* watch.h - what happened to each tensor that the program watched. It reads notes alone, so gaps lose nothing. */
#ifndef SS_ANALYZE_WATCH_H
#define SS_ANALYZE_WATCH_H

#include "base/buffer.h"
#include "capture/watch_note.h"
#include "model/trace.h"

/* The start of a watch, or a change. */
typedef struct ss_watch_change {
    ss_watch_note note;
    ss_time time;
    int64_t step;              /* SS_UNKNOWN outside the steps */
    ss_stack stack;            /* the operator's; without one, where the change was first seen */
    const char *operator_name; /* NULL when no operator of the thread was open */
    const char *inside;        /* the operator or backward node around that one, or NULL */
} ss_watch_change;

/* Text is borrowed from the process. */
typedef struct ss_watch {
    const ss_process *process;
    int64_t number;
    const char *name;
    const char *kind; /* "float32[4,16]", which is not terminated */
    int kind_length;
    ss_watch_change start;
    SS_VEC(ss_watch_change) changes; /* those that were noted */
    int64_t change_count;            /* all, if the watch has ended */
    ss_watch_event ending;           /* SS_WATCH_BEGUN when the record stops first */
} ss_watch;

typedef SS_VEC(ss_watch) ss_watches;

/* Those that got a NaN or an infinity come first, and then those that changed, each by time. Always release `out`. */
ss_status ss_watches_read(const ss_trace *trace, ss_watches *out, ss_error *err);
void ss_watches_release(ss_watches *watches);

/* The first change with one of the SS_WATCH_NEW_ flags, or NULL. */
const ss_watch_change *ss_watch_first_with(const ss_watch *watch, int64_t flags);
/* The first NaN or infinity; failing that, the first change; failing that, the start. */
const ss_watch_change *ss_watch_main_change(const ss_watch *watch);
/* "aten::div_ put NaN into 'weight' in step 7" */
void ss_watch_describe(const ss_watch *watch, const ss_watch_change *change, ss_buffer *text);
/* "2 NaN, 1 Inf; the first at [0, 3]", or nothing. */
void ss_watch_describe_values(const ss_watch *watch, const ss_watch_change *change, ss_buffer *text);

#endif
