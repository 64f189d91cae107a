/* table.h - durations gathered under a key. A zeroed table is valid and empty. */
#ifndef SS_ANALYZE_KERNELS_TABLE_H
#define SS_ANALYZE_KERNELS_TABLE_H

#include "analyze/op_table.h"

typedef struct ss_spread {
    int64_t count;
    ss_time total, least, most;
    double mean, squares; /* `squares` sums the squared distances from the mean */
} ss_spread;

void ss_spread_add(ss_spread *spread, ss_time duration);
/* Of a sample; NaN for fewer than two. */
double ss_spread_deviation(const ss_spread *spread);

typedef struct ss_kernel_key {
    ss_name name;
    ss_op_key op;
    ss_name outer; /* the outermost operator, where a table has it */
} ss_kernel_key;

typedef struct ss_kernel_row {
    ss_kernel_key key;
    unsigned kind; /* an ss_category, unless the table says otherwise */
    ss_spread time;
    union {
        struct {                 /* of work */
            ss_spread delay;     /* from the end of the launch call to the start of the work */
            ss_spread to_launch; /* from the start of the operator to its first launch */
        };
        struct { /* of copies */
            int64_t sized_count, bytes;
            int64_t timed_bytes; /* of those that have both a size and a duration */
            ss_time timed;
            double best_rate; /* bytes per nanosecond, which is GB/s */
        };
        struct { /* of counters; each may be SS_UNKNOWN */
            int64_t flops, dram_bytes;
        };
        ss_time idle_caused; /* of waits */
    };
} ss_kernel_row;

typedef struct ss_kernel_table {
    SS_VEC(ss_kernel_row) rows;
    ss_names index;
} ss_kernel_table;

/* Adds a duration to the key's row, which lasts until the next call. NULL when memory runs out. */
ss_kernel_row *ss_kernel_table_add(ss_kernel_table *table, ss_kernel_key key, unsigned kind, ss_time duration);
/* Largest total first, then by name. Nothing may be added afterwards. */
void ss_kernel_table_sort(ss_kernel_table *table, const ss_names *names);
void ss_kernel_table_release(ss_kernel_table *table);

#endif
