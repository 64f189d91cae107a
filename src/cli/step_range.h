/* step_range.h - the --steps, --window and --batch-size options. */
#ifndef SS_CLI_STEP_RANGE_H
#define SS_CLI_STEP_RANGE_H

#include "analyze/time/timing.h"
#include "analyze/window.h"
#include "cli/command.h"

#define SS_OPTION_STEPS                                                                         \
    {                                                                                           \
        "steps", 0, "A:B", "only these steps, as a Python slice: 10:20, 10:, -5: or one number" \
    }

#define SS_OPTION_WINDOW                                                                                    \
    {                                                                                                       \
        "window", 0, "NAME", "only what a drop-in profiled, such as 4711-1; see docs/reference/drop-ins.md" \
    }

/* *range is zeroed when both options are absent. */
ss_status ss_argument_steps(const ss_arguments *arguments, ss_step_range *range, ss_error *err);
/* Reads an option of another name as --steps is read. */
ss_status ss_argument_step_range(const ss_arguments *arguments, const char *name, ss_step_range *range, ss_error *err);

#define SS_OPTION_BATCH_SIZE                                                         \
    {                                                                                \
        "batch-size", 0, "N", "samples per step on one rank, if not the number seen" \
    }

/* Reads --batch-size and --steps. */
ss_status ss_argument_timing(const ss_arguments *arguments, ss_timing_options *options, ss_error *err);
#endif
