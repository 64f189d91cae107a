/* An event's rarer args as an ss_detail: shapes and dtypes, the facts of a collective, the size of a copy. */
#include "read/kineto/import.h"

enum { MAX_ARGUMENTS = 1 << 16, MAX_SIZES = 1 << 20 };

/* Inputs are named by their C++ types, and the elements of collectives by c10::ScalarType. */
static const char *dtype_name(ss_span type, bool is_scalar_type)
{
    for (const ss_dtype *dtype = ss_dtypes; dtype < ss_dtypes + SS_DTYPE_COUNT; dtype++)
        if (dtype->name && ss_span_is(type, is_scalar_type ? dtype->scalar_type : dtype->cpp_type))
            return dtype->name;
    return NULL;
}

/* Compilers other than GCC have their own spellings of two types. */
const char *ss_kineto_dtype(ss_span type)
{
    if (ss_span_is(type, "long") || ss_span_is(type, "long long") || ss_span_is(type, "__int64"))
        return "int64";
    return ss_span_is(type, "short") ? "int16" : dtype_name(type, false);
}

static int64_t bytes_of(int64_t elements, const char *dtype)
{
    int64_t bytes;
    unsigned size = dtype ? ss_dtype_named(dtype).size : 0;
    return !size || elements < 0 || __builtin_mul_overflow(elements, size, &bytes) ? SS_UNKNOWN : bytes;
}

int64_t ss_kineto_argument_bytes(const ss_process *process, const ss_detail *detail)
{
    int64_t total = SS_UNKNOWN;
    for (uint32_t i = 0; i < detail->argument_count; i++) {
        const ss_argument *argument = &detail->arguments[i];
        if (argument->kind != SS_ARGUMENT_TENSOR)
            continue;
        int64_t elements = 1;
        for (uint32_t axis = 0; axis < argument->count; axis++)
            if (__builtin_mul_overflow(elements, argument->values[axis], &elements))
                return SS_UNKNOWN;
        int64_t bytes = bytes_of(elements, ss_text(process, argument->dtype));
        if (bytes < 0 || __builtin_add_overflow(SS_MAX(total, 0), bytes, &total))
            return SS_UNKNOWN;
    }
    return total;
}

/* The sizes of all arguments are stored one after another in import->sizes, so only the last argument can gain one. */
static void add_size(ss_kineto_import *import, int64_t size)
{
    if (import->sizes.count < MAX_SIZES && ss_allocated(import->process, ss_vec_push(&import->sizes, size)))
        ss_vec_last(&import->arguments)->count++;
}

static bool add_argument(ss_kineto_import *import, ss_argument argument)
{
    return import->arguments.count < MAX_ARGUMENTS &&
           ss_allocated(import->process, ss_vec_push(&import->arguments, argument));
}

static void take_size(ss_kineto_import *import, ss_lexer *dims)
{
    int64_t size;
    if (ss_lex_integer(dims, &size))
        add_size(import, size);
}

/* Takes [4, 16] for a tensor, [[4], [16]] for a list of them, and [] for a scalar tensor or anything else. */
static bool take_dims(ss_kineto_import *import, ss_lexer *dims, ss_argument argument)
{
    if (!add_argument(import, argument))
        return false;
    if (!ss_lex_enter(dims, '['))
        return true;
    while (ss_lex_item(dims)) {
        ss_argument *last = ss_vec_last(&import->arguments);
        last->kind = SS_ARGUMENT_TENSOR;
        if (ss_lex_peek(dims) != '[') {
            take_size(import, dims);
            continue;
        }
        if (last->in_list && !add_argument(import, (ss_argument){.kind = last->kind, .position = last->position}))
            return false;
        ss_vec_last(&import->arguments)->in_list = true;
        if (ss_lex_enter(dims, '['))
            while (ss_lex_item(dims))
                take_size(import, dims);
    }
    return true;
}

/* Takes "3", "True" or "[1, 2]". The model holds only integers, so values with a fraction are skipped. */
static void take_concrete_value(ss_kineto_import *import, ss_span text)
{
    ss_argument *argument = ss_vec_last(&import->arguments);
    if (argument->kind == SS_ARGUMENT_TENSOR || !text.length || memchr(text.text, '.', text.length) ||
        (memchr(text.text, 'e', text.length) && !memchr(text.text, 'T', text.length) &&
         !memchr(text.text, 'F', text.length)))
        return;
    if (*text.text == '[' && text.length > 1) {
        argument->kind = SS_ARGUMENT_INTEGERS;
        text = (ss_span){text.text + 1, text.length - 2};
    }
    for (const char *at = text.text, *end = at + text.length; at < end;) {
        at += *at == ' ';
        const char *comma = memchr(at, ',', (size_t)(end - at));
        ss_span item = {at, (size_t)((comma ? comma : end) - at)};
        int64_t value = ss_span_is(item, "True");
        if (value || ss_span_is(item, "False") || ss_parse_fixed(item, 0, &value))
            add_size(import, value);
        at += item.length + 1;
    }
}

static ss_argument argument_of_type(ss_process *process, ss_span type, uint32_t position)
{
    const char *dtype = ss_kineto_dtype(type);
    ss_argument argument = {.position = position, .dtype = ss_names_intern_string(&process->names, dtype)};
    if (dtype)
        argument.kind = SS_ARGUMENT_TENSOR;
    else if (ss_span_is(type, "Scalar") || dtype_name(type, true))
        argument.kind = SS_ARGUMENT_SCALAR;
    return argument;
}

/* The next string of a list that may be shorter than its neighbours, or absent. */
static ss_span next_text(ss_lexer *list)
{
    ss_span text;
    return list->depth && ss_lex_item(list) && ss_lex_text(list, &text) ? text : (ss_span){"", 0};
}

static void parse_arguments(ss_kineto_import *import, const ss_chrome_event *event, ss_detail *detail)
{
    enum { DIMS, TYPES, VALUES, LISTS };
    ss_lexer lists[LISTS];
    for (unsigned i = 0; i < LISTS; i++) {
        ss_lexer_init_text(&lists[i], ss_chrome_text(event, SS_ARG_DIMS + i));
        ss_lex_enter(&lists[i], '[');
    }
    import->arguments.count = import->sizes.count = 0;
    for (uint32_t position = 0; lists[DIMS].depth && ss_lex_item(&lists[DIMS]); position++) {
        if (!take_dims(import, &lists[DIMS], argument_of_type(import->process, next_text(&lists[TYPES]), position)))
            break;
        take_concrete_value(import, next_text(&lists[VALUES]));
    }
    for (unsigned i = 0; i < LISTS; i++) {
        ss_allocated(import->process, lists[i].status != SS_ERR_NOMEM);
        ss_lexer_release(&lists[i]);
    }
    size_t used = 0;
    SS_VEC_EACH (ss_argument, argument, &import->arguments) {
        argument->values = argument->count ? import->sizes.items + used : NULL;
        used += argument->count;
    }
    detail->arguments = import->arguments.items;
    detail->argument_count = (uint32_t)import->arguments.count;
    import->process->has |= detail->argument_count ? SS_HAS_SHAPES : 0;
}

/* SS_UNKNOWN when the event has none of them. A fused multiply-add is two operations. */
static int64_t sum_counters(const ss_chrome_event *event, unsigned first, unsigned last)
{
    const int64_t most = INT64_MAX / 16;
    int64_t sum = SS_UNKNOWN;
    for (unsigned field = first; field <= last; field++) {
        int64_t count = ss_chrome_number(event, field, SS_UNKNOWN);
        if (count >= 0 && count <= most)
            sum = SS_MAX(sum, 0) + count * (field >= SS_ARG_HALF_FMA ? 2 : 1);
    }
    return sum;
}

static uint32_t parse_detail(ss_kineto_import *import, const ss_chrome_event *event)
{
    ss_span group = ss_chrome_text(event, SS_ARG_GROUP);
    ss_detail detail = {
        .group = ss_process_intern(import->process, group.text, group.length),
        .number = SS_MAX(ss_chrome_number(event, SS_ARG_NUMBER, SS_UNKNOWN), SS_UNKNOWN),
        .bytes = SS_MAX(ss_chrome_number(event, SS_ARG_BYTES, SS_UNKNOWN), SS_UNKNOWN),
    };
    if (ss_chrome_has(event, SS_ARG_ELEMENTS))
        detail.bytes = bytes_of(ss_chrome_number(event, SS_ARG_ELEMENTS, 0),
                                dtype_name(ss_chrome_text(event, SS_ARG_ELEMENT_TYPE), true));
    if (event->present >> SS_ARG_DRAM_READ) {
        detail.counted = true;
        detail.bytes = sum_counters(event, SS_ARG_DRAM_READ, SS_ARG_DRAM_WRITE);
        detail.flops = sum_counters(event, SS_ARG_HALF_ADD, SS_ARG_DOUBLE_FMA);
        import->process->has |= SS_HAS_COUNTERS;
    }
    if (ss_chrome_has(event, SS_ARG_DIMS))
        parse_arguments(import, event, &detail);
    return ss_store_detail(import->store, &detail);
}

uint32_t ss_kineto_detail(ss_kineto_import *import, const ss_chrome_event *event)
{
    if (event->present >> SS_ARG_BYTES)
        return parse_detail(import, event);
    ss_buffer *key = &import->scratch;
    key->length = 0;
    for (unsigned field = SS_ARG_DIMS; field <= SS_ARG_VALUES; field++) {
        ss_span text = ss_chrome_text(event, field);
        uint8_t *room = ss_buffer_reserve(key, text.length + 1);
        if (!ss_allocated(import->process, room))
            return 0;
        memcpy(room, text.text, text.length);
        room[text.length] = 0;
        key->length += text.length + 1;
    }
    uint32_t *detail = ss_memo_find(import->process, &import->shapes, (const char *)key->bytes, key->length);
    if (!*detail && ss_store_detail_bytes(import->store) < SS_KINETO_MAX_DETAIL_BYTES)
        *detail = parse_detail(import, event);
    import->shapes_left_out += !*detail;
    return *detail;
}
