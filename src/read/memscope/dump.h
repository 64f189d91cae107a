/* dump.h - what the files of the msmemscope reader share: its rows, gathered by process from any number of files. */
#ifndef SS_READ_MEMSCOPE_DUMP_H
#define SS_READ_MEMSCOPE_DUMP_H

#include "read/csv/csv.h"
#include "read/database.h"
#include "read/lookup.h"
#include "read/reader.h"

enum {
    SS_DUMP_ID,
    SS_DUMP_EVENT,
    SS_DUMP_TYPE,
    SS_DUMP_NAME,
    SS_DUMP_TIME,
    SS_DUMP_PID,
    SS_DUMP_TID,
    SS_DUMP_DEVICE,
    SS_DUMP_POINTER,
    SS_DUMP_ATTRIBUTES,
    SS_DUMP_PYTHON_STACK,
    SS_DUMP_COLUMNS
};

typedef enum ss_dump_action {
    SS_DUMP_OTHER, /* says nothing that the model holds */
    SS_DUMP_MALLOC,
    SS_DUMP_FREE,
    SS_DUMP_READ,
    SS_DUMP_WRITE,
    SS_DUMP_OOM,
    SS_DUMP_OP_START,
    SS_DUMP_OP_END,
    SS_DUMP_KERNEL_START,
    SS_DUMP_KERNEL_END,
    SS_DUMP_LAUNCH,
    SS_DUMP_MARK,
    SS_DUMP_RANGE_START,
    SS_DUMP_RANGE_END,
    SS_DUMP_STEP
} ss_dump_action;

typedef enum ss_dump_pool {
    SS_POOL_PYTORCH,
    SS_POOL_WORKSPACE, /* its rows look like PyTorch's */
    SS_POOL_ATB,
    SS_POOL_MINDSPORE,
    SS_POOL_DRIVER,
    SS_POOL_PINNED,
    SS_POOL_COUNT
} ss_dump_pool;

typedef struct ss_dump_row {
    int64_t id, tid; /* a kernel's `tid` is its stream */
    ss_time time;
    uint64_t key;                  /* a block's address, a kernel's task, or the number of the range that ends */
    int64_t bytes, reserved, used; /* the last two are the pool's, after this row */
    uint64_t allocation;           /* joins an access to its block; 0 when the dialect has none */
    ss_name name;                  /* or a block's label */
    ss_stack stack;
    ss_device device;
    uint8_t action, pool, owner;
    bool has_device;
    bool shadow; /* made up by the tool for a block that it did not see come or go */
} ss_dump_row;

typedef struct ss_dump_process {
    ss_process *process;
    SS_VEC(ss_dump_row) rows;
    ss_memo names, stacks;
    uint64_t overcounts; /* rows at which the live blocks came to more than the pool said */
} ss_dump_process;

typedef struct ss_dump {
    ss_load *load;
    ss_csv_report *report; /* of the file that is being read */
    SS_VEC(ss_dump_process) processes;
    int64_t launchers[UINT8_MAX + 1]; /* by device: the process that last launched a kernel on it */
    uint64_t rounded_times;
    ss_map early_ranges; /* by process id: see early.c */
} ss_dump;

/* In bytes, as written; SS_DUMP_NO_FIGURE when absent. `used` and `reserved` are the pool's. */
typedef struct ss_dump_figures {
    int64_t size, used, reserved;
} ss_dump_figures;

#define SS_DUMP_NO_FIGURE INT64_MAX

/* One row as either kind of file holds it. `numbers` has the id, time, process, thread, device and pointer, each
 * SS_UNKNOWN when it is no number. */
typedef struct ss_dump_cells {
    const char *text[SS_DUMP_COLUMNS];
    int64_t numbers[SS_DUMP_COLUMNS];
    bool is_early; /* if so, the next two replace its attributes and the number in a range's name */
    ss_dump_figures figures;
    uint32_t ended_range;
} ss_dump_cells;

extern const ss_csv_layout ss_dump_layout;

/* The table that msleaks wrote until April 2025. Its first columns have today's indexes, and the rest replace Attr. */
extern const ss_csv_layout ss_early_dump_layout;

/* Rewords the cells of such a row as today's. False when memory runs out. */
bool ss_dump_reword_early_row(ss_dump *dump, const ss_csv *row, ss_dump_cells *cells);

/* *bad_column is the cell that made the row unreadable, or SS_UNKNOWN. */
ss_status ss_dump_add_row(ss_dump *dump, const ss_dump_cells *cells, int *bad_column, ss_error *err);
/* An ss_database_visit. */
ss_status ss_dump_read_database(void *dump, sqlite3 *database, ss_error *err);
/* Turns the rows into the process's events and steps. */
ss_status ss_dump_replay(ss_dump_process *rows, ss_error *err);

#endif
