#include "analyze/memory/words.h"

#include "base/file.h"
#include "base/units.h"
#include "model/stack.h"

#include <inttypes.h>

static const double smallest_share_shown = 0.001;

void ss_describe_owners(ss_buffer *text, const ss_by_owner *owners, size_t most, const char *separator)
{
    ss_owner order[SS_OWNER_COUNT];
    size_t count = ss_by_owner_rank(owners, order);
    double total = (double)ss_by_owner_total(owners);
    for (size_t i = 0; i < SS_MIN(count, most); i++) {
        double share = (double)owners->bytes[order[i]] / total;
        if (i && share < smallest_share_shown)
            break;
        ss_buffer_printf(text, "%s%s", i ? separator : "", ss_owner_in_words(order[i]));
        if (count > 1)
            ss_buffer_printf(text, " %s", ss_format_percent(share).text);
    }
}

void ss_describe_moment(ss_buffer *text, const ss_process *process, const ss_moment *moment)
{
    static const char node_prefix[] = "autograd::engine::evaluate_function: ";
    if (moment->step >= 0)
        ss_buffer_printf(text, ", in step %" PRId64, moment->step + (int64_t)process->cycle.steps_before);
    if (moment->phase)
        ss_buffer_printf(text, ", %s", ss_text(process, moment->phase));
    const char *name = ss_text(process, moment->operator_name);
    if (*name)
        ss_buffer_printf(text, ", %s", name + (ss_starts_with(name, node_prefix) ? strlen(node_prefix) : 0));
    const ss_frame *frame = ss_stack_user_frame(process, moment->stack);
    if (frame)
        ss_buffer_printf(text, "%s at %s:%" PRIu32, *name ? "" : ",", ss_path_base(ss_text(process, frame->file)),
                         frame->line);
}
