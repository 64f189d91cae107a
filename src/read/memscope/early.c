/* Until April 2025, msleaks had other words for its events, a column for each of a block's figures, and no messages. */
#include "read/memscope/dump.h"

#include <strings.h>

enum { SIZE = SS_DUMP_ATTRIBUTES, USED = SS_DUMP_COLUMNS, RESERVED };

const ss_csv_layout ss_early_dump_layout = {{
    [SS_DUMP_ID] = {"Record Index", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SS_DUMP_EVENT] = {"Event", SS_COLUMN_REQUIRED},
    [SS_DUMP_TYPE] = {"Event Type", SS_COLUMN_REQUIRED},
    [SS_DUMP_NAME] = {"Name"},
    [SS_DUMP_TIME] = {"Timestamp(us)", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER, "Timestamp(ns)"},
    [SS_DUMP_PID] = {"Process Id", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SS_DUMP_TID] = {"Thread Id", SS_COLUMN_NUMBER},
    [SS_DUMP_DEVICE] = {"Device Id", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SS_DUMP_POINTER] = {"Addr", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SIZE] = {"Size(byte)", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SS_DUMP_PYTHON_STACK] = {"Call Stack(Python)"},
    [USED] = {"Total Allocated(byte)", SS_COLUMN_NUMBER},
    [RESERVED] = {"Total Reserved(byte)", SS_COLUMN_NUMBER},
}};

static void reword(ss_dump_cells *cells, const char *event, const char *type, const char *name)
{
    cells->text[SS_DUMP_EVENT] = event;
    cells->text[SS_DUMP_TYPE] = type;
    cells->text[SS_DUMP_NAME] = name;
}

static int64_t figure(const ss_csv *row, size_t column)
{
    int64_t bytes = SS_DUMP_NO_FIGURE;
    ss_csv_number(row, column, 1, &bytes);
    return bytes;
}

static void reword_block(const ss_csv *row, ss_dump_cells *cells, const char *verb, const char *pool)
{
    reword(cells, verb, pool, "");
    cells->figures = (ss_dump_figures){figure(row, SIZE), figure(row, USED), figure(row, RESERVED)};
}

/* In this version, ranges mark steps. Each process's state counts the outermost ranges begun, and the ranges now
 * open. */
static bool reword_range(ss_dump *dump, ss_dump_cells *cells, bool starts)
{
    uint64_t *state = ss_map_put(&dump->early_ranges, (uint64_t)cells->numbers[SS_DUMP_PID]);
    if (!state)
        return false;
    uint32_t begun = (uint32_t)(*state >> 32);
    uint32_t open = (uint32_t)*state;
    cells->ended_range = begun;
    if (open == !starts)
        cells->text[SS_DUMP_NAME] = starts ? "step start" : "";
    else
        reword(cells, "SYSTEM", "", "");
    *state = starts ? ss_map_key(begun + !open, open + 1) : ss_map_key(begun, open - (open != 0));
    return true;
}

bool ss_dump_reword_early_row(ss_dump *dump, const ss_csv *row, ss_dump_cells *cells)
{
    const char *event = cells->text[SS_DUMP_EVENT];
    const char *type = cells->text[SS_DUMP_TYPE];
    cells->is_early = true;
    cells->text[SS_DUMP_ATTRIBUTES] = "";
    if (!strcasecmp(event, "malloc") || !strcasecmp(event, "free"))
        reword_block(row, cells, event, "HAL");
    else if (!strcasecmp(type, "malloc") || !strcasecmp(type, "free"))
        reword_block(row, cells, type, strcasecmp(event, "pytorch") == 0 ? "PTA" : event);
    else if (!strcasecmp(event, "kernelLaunch"))
        reword(cells, "KERNEL_LAUNCH", "KERNEL_LAUNCH", type);
    else if (!strcasecmp(event, "aclItfRecord"))
        reword(cells, "SYSTEM", "", "");
    else if (!strcasecmp(type, "Range_start") || !strcasecmp(type, "Range_end"))
        return reword_range(dump, cells, !strcasecmp(type, "Range_start"));
    return true;
}
