/* Reads export_memory_timeline's files, raw and summed. Their categories become owners. */
#include "read/reader.h"

#include "read/event_list.h"
#include "read/json/lexer.h"
#include "read/lookup.h"

#include <inttypes.h>

enum { CATEGORY_COUNT = 8, SUMMED_WIDTH = CATEGORY_COUNT + 1, RAW_WIDTH = 4, BEFORE_THE_RECORD = -1 };
enum { RAW_TIME, RAW_ACTION, RAW_BYTES, RAW_CATEGORY };

/* In PyTorch's order. The last two match none of our owners, so they keep their names as labels. */
static const struct {
    ss_owner owner;
    const char *label;
} categories[CATEGORY_COUNT] = {{SS_OWNER_PARAMETER, ""},
                                {SS_OWNER_OPTIMIZER_STATE, ""},
                                {SS_OWNER_INPUT, ""},
                                {SS_OWNER_TEMPORARY, ""},
                                {SS_OWNER_ACTIVATION, ""},
                                {SS_OWNER_GRADIENT, ""},
                                {SS_OWNER_OTHER, "autograd_detail"},
                                {SS_OWNER_OTHER, "unknown"}};

typedef SS_VEC(int64_t) numbers;

/* Blocks of one size and category are alike, since the file gives no address. */
typedef struct change {
    uint64_t kind; /* size times CATEGORY_COUNT, plus category */
    int64_t count;
} change;

typedef struct timeline {
    ss_lexer lexer;
    ss_process *process;
    ss_event_list list;
    numbers first, row;
    uint64_t unreadable, unmatched;

    ss_unlisted totals[CATEGORY_COUNT];

    ss_time now;
    SS_VEC(change) changes; /* at `now` */
    ss_map newest;          /* kind to its newest live block */
    SS_VEC(size_t) older;   /* by block: the one of its kind before it */
} timeline;

/* False when an item is no number or the text stops. */
static bool read_items(timeline *t, numbers *out)
{
    out->count = 0;
    bool readable = true;
    while (ss_lex_item(&t->lexer)) {
        int64_t value = 0;
        readable &= ss_lex_integer(&t->lexer, &value);
        t->list.failed |= !ss_vec_push(out, value);
    }
    return readable && !t->lexer.stop;
}

static bool read_numbers(timeline *t, numbers *out)
{
    return ss_lex_enter(&t->lexer, '[') && read_items(t, out);
}

static ss_event block_of(timeline *t, size_t category, ss_time time)
{
    return (ss_event){time, 0, SS_EVENT_ALLOC,
                      .block = {.reserved = SS_UNKNOWN,
                                .label = ss_names_intern_string(&t->process->names, categories[category].label),
                                .device = ss_device_of(SS_DEVICE_OTHER, 0),
                                .owner = (uint8_t)categories[category].owner}};
}

static bool is_summed_row(const numbers *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (row->items[i] < 0 || row->items[i] > SS_MAX_BLOCK_BYTES)
            return false;
    return row->count == SUMMED_WIDTH;
}

/* Categories that shrink are applied first, so that the total never exceeds that of either row. */
static void add_summed_row(timeline *t, ss_time time)
{
    for (int growing = 0; growing <= 1; growing++) {
        for (size_t category = 0; category < CATEGORY_COUNT; category++) {
            int64_t bytes = t->row.items[category + 1];
            ss_event like = block_of(t, category, time);
            if ((bytes > t->totals[category].bytes) == growing)
                ss_unlisted_resize(&t->totals[category], &t->list, bytes, &like);
        }
    }
}

static void read_summed(timeline *t)
{
    size_t index = 0;
    for (; ss_lex_item(&t->lexer); index++) {
        bool readable = read_numbers(t, &t->row) && is_summed_row(&t->row) && index < t->first.count &&
                        t->first.items[index] < INT64_MAX / 1000;
        if (readable) {
            t->now = SS_MAX(t->now / 1000, t->first.items[index]) * 1000;
            add_summed_row(t, t->now);
        }
        t->unreadable += !readable && !t->lexer.stop;
    }
    if (index < t->first.count && !t->lexer.stop)
        t->unreadable += t->first.count - index;
}

static void apply_change(timeline *t, change net)
{
    ss_event event = block_of(t, net.kind % CATEGORY_COUNT, SS_MAX(t->now, 0));
    event.block.bytes = (int64_t)(net.kind / CATEGORY_COUNT);
    uint64_t *newest = ss_slot(t->process, &t->newest, net.kind);
    for (; net.count < 0 && !t->list.failed; net.count++) {
        if (*newest) {
            ss_event_list_free(&t->list, *newest, &event);
            *newest = t->older.items[*newest];
        } else {
            t->unmatched++;
        }
    }
    for (; net.count > 0 && !t->list.failed; net.count--) {
        size_t block = t->now == BEFORE_THE_RECORD ? ss_event_list_add_earlier(&t->list, event)
                                                   : ss_event_list_add(&t->list, event);
        t->list.failed |= !ss_vec_extend(&t->older, block + 1);
        if (!t->list.failed)
            t->older.items[block] = *newest;
        *newest = block;
    }
}

static int by_kind(const void *a, const void *b)
{
    return SS_COMPARE(((const change *)a)->kind, ((const change *)b)->kind);
}

/* Rows with the same time are summed, and frees come first. A new version of a tensor is a minus row and a plus row,
 * which cancel. So the action codes are not needed; PyTorch and torch_npu number them differently. */
static void apply_changes(timeline *t)
{
    ss_vec_sort(&t->changes, by_kind);
    size_t kinds = 0;
    SS_VEC_EACH (change, one, &t->changes) {
        if (kinds && t->changes.items[kinds - 1].kind == one->kind)
            t->changes.items[kinds - 1].count += one->count;
        else
            t->changes.items[kinds++] = *one;
    }
    for (int growing = 0; growing <= 1; growing++)
        for (size_t i = 0; i < kinds; i++)
            if ((t->changes.items[i].count > 0) == growing)
                apply_change(t, t->changes.items[i]);
    t->changes.count = 0;
}

static void add_raw_row(timeline *t, const numbers *row)
{
    const int64_t *cells = row->items;
    if (row->count != RAW_WIDTH || cells[RAW_TIME] < BEFORE_THE_RECORD || cells[RAW_CATEGORY] < 0 ||
        cells[RAW_CATEGORY] >= CATEGORY_COUNT || cells[RAW_BYTES] < -SS_MAX_BLOCK_BYTES ||
        cells[RAW_BYTES] > SS_MAX_BLOCK_BYTES) {
        t->unreadable++;
        return;
    }
    if (cells[RAW_TIME] > t->now) {
        apply_changes(t);
        t->now = cells[RAW_TIME];
    }
    change one = {(uint64_t)(imaxabs(cells[RAW_BYTES]) * CATEGORY_COUNT + cells[RAW_CATEGORY]),
                  SS_COMPARE(cells[RAW_BYTES], 0)};
    t->list.failed |= !ss_vec_push(&t->changes, one);
}

/* The second row has been entered. */
static void read_raw(timeline *t)
{
    add_raw_row(t, &t->first);
    for (bool readable = read_items(t, &t->row); !t->lexer.stop; readable = read_numbers(t, &t->row)) {
        if (readable)
            add_raw_row(t, &t->row);
        t->unreadable += !readable;
        if (!ss_lex_item(&t->lexer))
            break;
    }
    apply_changes(t);
}

/* Both forms start with a list of numbers: the times, or the first row. The next item shows which form it is. */
static void read_rows(timeline *t)
{
    ss_lexer *lexer = &t->lexer;
    t->now = BEFORE_THE_RECORD;
    if (!ss_lex_enter(lexer, '[') || !ss_lex_item(lexer) || !read_numbers(t, &t->first) || !ss_lex_item(lexer) ||
        !ss_lex_enter(lexer, '['))
        return;
    if (ss_lex_peek(lexer) == '[') {
        t->now = 0;
        read_summed(t);
        ss_lex_item(lexer);
    } else {
        read_raw(t);
    }
}

static ss_status finish(timeline *t, ss_load *load, ss_error *err)
{
    SS_TRY(ss_lexer_report(&t->lexer, t->process, load->trace, err));
    if (!t->list.events.count && !t->list.failed) {
        load->unrelated = !t->lexer.stop;
        return ss_fail(err, SS_ERR_FORMAT, "%s",
                       t->lexer.stop ? "the memory timeline is cut short or damaged before its first sizes"
                                     : "its lists of numbers are not the rows of a memory timeline");
    }
    if (t->unreadable)
        ss_process_add_flaw(t->process, "%" PRIu64 " of the timeline's rows could not be read", t->unreadable);
    if (t->unmatched)
        ss_process_add_flaw(t->process, "the timeline frees %" PRIu64 " tensors that it never had", t->unmatched);
    SS_TRY(ss_trace_add_remark(load->trace, err,
                               "a memory timeline does not name its device, which shows as " SS_OWN_TEXT,
                               ss_device_name(ss_device_of(SS_DEVICE_OTHER, 0)).text));
    t->process->has |= SS_HAS_MEMORY;
    t->list.failed |= !ss_vec_extend(&t->process->threads, 1);
    return ss_event_list_attach(&t->list, t->process, err);
}

static ss_status read_timeline(ss_load *load, ss_error *err)
{
    timeline t = {.process = ss_load_add_process(load)};
    if (!t.process)
        return ss_fail_nomem(err);
    ss_lexer_init(&t.lexer, load->input);
    read_rows(&t);
    ss_status status = finish(&t, load, err);
    ss_lexer_release(&t.lexer);
    ss_event_list_release(&t.list);
    ss_vec_release(&t.first);
    ss_vec_release(&t.row);
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        ss_vec_release(&t.totals[i].blocks);
    ss_vec_release(&t.changes);
    ss_map_release(&t.newest);
    ss_vec_release(&t.older);
    return status;
}

static bool claims_file(const char *head, size_t length)
{
    (void)length;
    for (int depth = 0; depth < 2; depth++) {
        head += strspn(head, " \t\r\n");
        if (*head++ != '[')
            return false;
    }
    head += strspn(head, " \t\r\n\"");
    return *head == '-' || ss_is_digit(*head);
}

const ss_reader ss_timeline_reader = {.format = "memory timeline", .claims_file = claims_file, .read = read_timeline};
