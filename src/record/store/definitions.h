/* definitions.h - the names, stacks, threads and properties of a recording. Each is on disk before its id is used.
 *
 * These take a lock, so callers on a hot path keep a cache. Past the limits in docs/reference/recording.md a new name
 * is 0 and a new frame is its parent, which keeps the recorder's memory bounded. */
#ifndef SS_RECORD_STORE_DEFINITIONS_H
#define SS_RECORD_STORE_DEFINITIONS_H

#include "base/map.h"
#include "base/names.h"
#include "base/terms.h"
#include "record/os/clock.h"
#include "record/store/log.h"
#include "record/store/losses.h"
#include "record/store/name_families.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SS_MAX_DEFINED_FRAMES = 300000 };

typedef struct ss_definitions {
    pthread_mutex_t lock;
    ss_log log;
    ss_names names;
    ss_name_families families;
    ss_map frames;
    uint32_t frame_count, thread_count;
    SS_VEC(uint32_t) spare_threads; /* ids that later threads share, and that are free now */
    ss_map native_places;
    pthread_mutex_t labels_lock; /* never held for long, unlike `lock`; a change to `labels` takes both */
    ss_map labels;               /* a stack that holds a label, to the same stack without labels */
    /* Set these before the first definition. The clock and the count show which name families keep growing. */
    ss_losses *losses;
    const ss_clock *clock;
    const _Atomic uint64_t *step_count;
} ss_definitions;

typedef struct ss_frame_definition {
    uint32_t parent;
    ss_frame_kind kind;
    ss_name file, function;
    uint32_t line;
} ss_frame_definition;

ss_status ss_definitions_create(ss_definitions *definitions, const char *folder, ss_error *err);
void ss_definitions_release(ss_definitions *definitions);
size_t ss_definitions_memory(ss_definitions *definitions);

SS_API ss_name ss_define_name(ss_definitions *definitions, const char *text, size_t length);
SS_API uint32_t ss_define_frame(ss_definitions *definitions, ss_frame_definition frame);
/* The same stack without its labels. The caller may hold the state lock. */
uint32_t ss_unlabelled_stack(ss_definitions *definitions, uint32_t stack);
void ss_define_property(ss_definitions *definitions, const char *key, const char *value);
/* Gives the calling thread an id. After 16,384 threads, new threads reuse the ids of those that have ended. */
uint32_t ss_define_thread(ss_definitions *definitions);
/* Adds the number that autograd knows the calling thread by. */
void ss_define_autograd_id(ss_definitions *definitions, uint32_t thread, uint64_t autograd_id);
/* Call it after the thread's last event. */
void ss_release_thread(ss_definitions *definitions, uint32_t thread);

#endif
