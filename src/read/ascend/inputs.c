/* An operator's inputs come as two strings, such as "4096;32,9216;" and "float;float;Scalar". */
#include "read/ascend/profile.h"
#include "read/kineto/import.h"

enum { MAX_ARGUMENTS = 64, MAX_VALUES = 512 };

static ss_span next_item(const char **at)
{
    *at += strspn(*at, "\r\n ");
    ss_span item = {*at, strcspn(*at, ";")};
    *at += item.length;
    return item;
}

static uint32_t read_sizes(ss_span text, int64_t *values, size_t room)
{
    uint32_t count = 0;
    for (const char *at = text.text; at < text.text + text.length && count < room; at++) {
        char *end;
        if (!ss_is_digit(*at))
            continue;
        values[count++] = strtoll(at, &end, 10);
        at = end - 1;
    }
    return count;
}

static uint32_t parse_inputs(ss_ascend_profile *profile, const char *dimensions, const char *types)
{
    ss_argument arguments[MAX_ARGUMENTS];
    int64_t values[MAX_VALUES];
    ss_detail detail = {.arguments = arguments, .number = SS_UNKNOWN, .bytes = SS_UNKNOWN};
    size_t used = 0;
    for (bool more = true; more && detail.argument_count < MAX_ARGUMENTS; detail.argument_count++) {
        ss_span type = next_item(&types);
        const char *dtype = ss_kineto_dtype(type);
        ss_argument argument = {.position = detail.argument_count,
                                .dtype = dtype ? ss_names_intern_string(&profile->process->names, dtype) : 0,
                                .count = read_sizes(next_item(&dimensions), values + used, MAX_VALUES - used),
                                .values = values + used};
        if (dtype || argument.count)
            argument.kind = SS_ARGUMENT_TENSOR;
        else if (ss_span_is(type, "Scalar"))
            argument.kind = SS_ARGUMENT_SCALAR;
        arguments[detail.argument_count] = argument;
        used += argument.count;
        more = *dimensions || *types;
        dimensions += *dimensions == ';';
        types += *types == ';';
    }
    profile->process->has |= SS_HAS_SHAPES;
    return ss_store_detail(profile->store, &detail);
}

uint32_t ss_ascend_inputs(ss_ascend_profile *profile, ss_span dimensions, ss_span types)
{
    ss_buffer *both = &profile->inputs_text;
    both->length = 0;
    ss_buffer_append(both, dimensions.text, dimensions.length);
    ss_buffer_append(both, "", 1);
    ss_buffer_append(both, types.text, types.length);
    const char *text = ss_buffer_text(both);
    if (!ss_allocated(profile->process, !both->failed))
        return 0;
    uint32_t *detail = ss_memo_find(profile->process, &profile->inputs, text, both->length);
    if (!*detail)
        *detail = parse_inputs(profile, text, text + dimensions.length + 1);
    return *detail;
}
