#include "cli/step_range.h"

#include <errno.h>

/* Leaves *bound alone when no number stands at *at. */
static bool take_bound(const char **at, int64_t *bound)
{
    char *end;
    errno = 0;
    long long number = strtoll(*at, &end, 10);
    if (errno || end == *at)
        return false;
    *bound = number;
    *at = end;
    return true;
}

ss_status ss_argument_step_range(const ss_arguments *arguments, const char *name, ss_step_range *range, ss_error *err)
{
    const char *text = ss_argument_text(arguments, name);
    *range = (ss_step_range){0};
    if (!text)
        return SS_OK;
    *range = (ss_step_range){.chosen = true, .end = INT64_MAX};
    const char *at = text;
    bool has_first = take_bound(&at, &range->first);
    if (*at == ':') {
        at++;
        take_bound(&at, &range->end);
    } else if (has_first && range->first != -1 && range->first != INT64_MAX) {
        range->end = range->first + 1;
    }
    if (*at || at == text)
        return ss_fail(err, SS_ERR_USAGE, "--%s needs a step or a range such as 10:20, 10: or -5:, not '%s'", name,
                       text);
    return SS_OK;
}

ss_status ss_argument_steps(const ss_arguments *arguments, ss_step_range *range, ss_error *err)
{
    const char *window = ss_argument_text(arguments, "window");
    if (!window)
        return ss_argument_step_range(arguments, "steps", range, err);
    *range = (ss_step_range){.chosen = true, .end = INT64_MAX, .window = window};
    return ss_argument_text(arguments, "steps") ? ss_fail(err, SS_ERR_USAGE, "give --steps or --window, not both")
                                                : SS_OK;
}

ss_status ss_argument_timing(const ss_arguments *arguments, ss_timing_options *options, ss_error *err)
{
    *options = (ss_timing_options){0};
    SS_TRY(ss_argument_number(arguments, "batch-size", &options->batch_size, err));
    if (!options->batch_size && ss_argument_text(arguments, "batch-size"))
        return ss_fail(err, SS_ERR_USAGE, "--batch-size must be at least 1");
    return ss_argument_steps(arguments, &options->steps, err);
}
