/* table.h - the rows of one grouping, with their measures in two runs. */
#ifndef SS_ANALYZE_DIFF_TABLE_H
#define SS_ANALYZE_DIFF_TABLE_H

#include "base/names.h"

enum { SS_DIFF_A, SS_DIFF_B, SS_DIFF_SIDES };

/* Nanoseconds and bytes. Up to the peak, each is a mean per step and rank, or a whole record's sum. */
typedef enum ss_diff_measure {
    SS_DIFF_CALLS,
    SS_DIFF_SELF_TIME, /* a phase's time is this one */
    SS_DIFF_TOTAL_TIME,
    SS_DIFF_DEVICE_TIME, /* of the work that it launched itself */
    SS_DIFF_NET_BYTES,   /* allocated less freed, with what it calls, on all devices */
    SS_DIFF_PEAK_BYTES,  /* alive at the peak */
    SS_DIFF_AFTER_BYTES, /* alive after the last step's update */
    SS_DIFF_MEASURE_COUNT
} ss_diff_measure;

typedef struct ss_diff_row {
    const char *name;                                    /* the file, for a line; NULL for what has no module or line */
    ss_name file;                                        /* the same for one file on both sides */
    uint32_t line;                                       /* in B, unless it is only in A */
    uint32_t moved_from;                                 /* its number in A, when that differs; otherwise 0 */
    double values[SS_DIFF_MEASURE_COUNT][SS_DIFF_SIDES]; /* 0 on a side that lacks the row */
} ss_diff_row;

typedef struct ss_diff_table {
    SS_VEC(ss_diff_row) rows;        /* largest change in time first, or in memory when there is no time */
    bool has[SS_DIFF_MEASURE_COUNT]; /* measured on both sides; other values mean nothing */
} ss_diff_table;

/* Puts the largest change in that measure first, up or down. */
void ss_diff_sort(ss_diff_table *table, ss_diff_measure measure);

static inline double ss_diff_change(const ss_diff_row *row, ss_diff_measure measure)
{
    return row->values[measure][SS_DIFF_B] - row->values[measure][SS_DIFF_A];
}

#endif
