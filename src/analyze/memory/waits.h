/* waits.h - follows one process's blocks from use to use, and tries each wait as a fix. */
#ifndef SS_ANALYZE_MEMORY_WAITS_H
#define SS_ANALYZE_MEMORY_WAITS_H

#include "analyze/memory/what_if.h"
#include "analyze/window.h"
#include "model/stack.h"

typedef enum ss_waste_kind { SS_EARLY_ALLOCATION, SS_LATE_RELEASE, SS_IDLENESS, SS_WASTE_KIND_COUNT } ss_waste_kind;

/* One fix, made for all the blocks of one line on every step. */
typedef struct ss_waste {
    ss_waste_kind kind;
    int64_t saves;  /* of the peak, if only this is fixed */
    int64_t blocks; /* how many times it happened */
    /* Of the largest such block: */
    int64_t block_bytes;
    ss_owner owner;
    ss_source_line allocated;
    ss_source_line used_before, used_after; /* the uses on either side of the wait */
    bool never_used;
    bool is_rebound; /* each block goes only as the next takes its variable, so making that later keeps it longer */
} ss_waste;

enum { SS_MOST_SOURCES = 3 };

typedef struct ss_waste_device {
    ss_device device;
    int64_t live;
    ss_high_marks levels;
    ss_what_if together;
} ss_waste_device;

/* The blocks of one line on one device. */
typedef struct ss_waste_site {
    uint32_t device; /* an index */
    ss_what_if what_ifs[SS_WASTE_KIND_COUNT];
    ss_waste fixes[SS_WASTE_KIND_COUNT];
    uint64_t newest_statement; /* the one that made its latest block */
} ss_waste_site;

/* Where a thread is. */
typedef struct ss_use {
    ss_time time;
    uint64_t operators; /* outermost ones so far, on all threads */
    uint64_t statement; /* a number for each run of work from one frame of the user's */
    const ss_frame *frame;
    bool in_backward;
} ss_use;

typedef struct ss_tracked_block {
    ss_block block;
    uint32_t site;
    ss_absence absences[SS_WASTE_KIND_COUNT];
    ss_absence early_together, late_together;
    ss_use last;                       /* its latest use, or its birth */
    uint64_t sources[SS_MOST_SOURCES]; /* ids of the blocks that it was computed from */
    uint64_t written;                  /* the count of operators when it was last changed */
    uint64_t born_in, opaque_before;   /* counts of operators, and of opaque ranges at `last` */
    bool was_used;
} ss_tracked_block;

/* Set the first four and zero the rest. */
typedef struct ss_waits {
    const ss_process *process;
    ss_window window;
    ss_time step_time;
    int64_t idle_operators; /* as in waste.h */
    SS_VEC(ss_waste_device) devices;
    SS_VEC(ss_waste_site) sites;
    SS_VEC(ss_tracked_block) blocks;
    ss_map site_index, by_id, by_address;
    uint64_t opaque; /* beginnings and ends of code whose uses cannot be seen */
    bool out_of_memory;
} ss_waits;

/* The pointers last until a block is added or removed. NULL when it is not alive. */
ss_tracked_block *ss_waits_find(const ss_waits *waits, uint64_t id);
ss_tracked_block *ss_waits_find_address(const ss_waits *waits, ss_device device, uint64_t address);

/* `frame` is where it was allocated. `sources` are ids, ended by 0; NULL when it could not be made any later. */
void ss_waits_add(ss_waits *waits, const ss_block *block, const ss_frame *frame, const ss_use *use,
                  const uint64_t *sources);
void ss_waits_use(ss_waits *waits, ss_tracked_block *block, const ss_use *use);
/* The operator that used it has returned, or for SS_LATE_RELEASE the user's statement has. */
void ss_waits_begin(ss_waits *waits, ss_tracked_block *block, ss_waste_kind kind);
/* `could_be_sooner` is false when the user had no say in how long it was kept. */
void ss_waits_remove(ss_waits *waits, ss_tracked_block *block, bool could_be_sooner);
void ss_waits_release(ss_waits *waits);

#endif
