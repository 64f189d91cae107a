#include "analyze/diff/table.h"

#include <math.h>

static int compare_rows(const void *left, const void *right, void *context)
{
    const ss_diff_row *a = left;
    const ss_diff_row *b = right;
    ss_diff_measure measure = *(const ss_diff_measure *)context;
    int result = SS_COMPARE(fabs(ss_diff_change(b, measure)), fabs(ss_diff_change(a, measure)));
    if (!result)
        result = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    return result ? result : SS_COMPARE(a->line, b->line);
}

void ss_diff_sort(ss_diff_table *table, ss_diff_measure measure)
{
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof *table->rows.items, compare_rows, &measure);
}
