/* Makes one form of row out of every dialect's cells. */
#include "read/call_stack.h"
#include "read/event_list.h"
#include "read/memscope/dump.h"

#include <stdio.h>
#include <strings.h>

enum { MAX_PROCESSES = 4096 };

const ss_csv_layout ss_dump_layout = {{
    [SS_DUMP_ID] = {"ID", SS_COLUMN_NUMBER},
    [SS_DUMP_EVENT] = {"Event", SS_COLUMN_REQUIRED},
    [SS_DUMP_TYPE] = {"Event Type", SS_COLUMN_REQUIRED},
    [SS_DUMP_NAME] = {"Name"},
    [SS_DUMP_TIME] = {"Timestamp(ns)", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER, "Timestamp(us)"},
    [SS_DUMP_PID] = {"Process Id", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SS_DUMP_TID] = {"Thread Id", SS_COLUMN_NUMBER},
    [SS_DUMP_DEVICE] = {"Device Id", SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER},
    [SS_DUMP_POINTER] = {"Ptr", SS_COLUMN_NUMBER},
    [SS_DUMP_ATTRIBUTES] = {"Attr", SS_COLUMN_REQUIRED},
    [SS_DUMP_PYTHON_STACK] = {"Call Stack(Python)"},
}};

/* The first matching row is used. A NULL `type` matches any type. */
static const struct {
    const char *event, *type;
    ss_dump_action action;
} kinds[] = {
    {"MALLOC", NULL, SS_DUMP_MALLOC},
    {"FREE", NULL, SS_DUMP_FREE},
    {"OP_LAUNCH", "ATEN_START", SS_DUMP_OP_START},
    {"OP_LAUNCH", "ATEN_END", SS_DUMP_OP_END},
    {"OP_LAUNCH", "ATB_START", SS_DUMP_OP_START},
    {"OP_LAUNCH", "ATB_END", SS_DUMP_OP_END},
    {"OP_LAUNCH", "TRITON_START", SS_DUMP_OP_START},
    {"OP_LAUNCH", "TRITON_END", SS_DUMP_OP_END},
    {"KERNEL_LAUNCH", "KERNEL_EXECUTE_START", SS_DUMP_KERNEL_START},
    {"KERNEL_LAUNCH", "KERNEL_EXECUTE_END", SS_DUMP_KERNEL_END},
    {"KERNEL_LAUNCH", "KERNEL_LAUNCH", SS_DUMP_LAUNCH},
    {"KERNEL_LAUNCH", NULL, SS_DUMP_OTHER},
    {"MSTX", "Mark", SS_DUMP_MARK},
    {"MSTX", "Range_start", SS_DUMP_RANGE_START},
    {"MSTX", "Range_end", SS_DUMP_RANGE_END},
    {"SYSTEM", "STEP", SS_DUMP_STEP},
    {"SYSTEM", NULL, SS_DUMP_OTHER},
    {"CLEAN_UP", NULL, SS_DUMP_OTHER},
    {"SNAPSHOT", NULL, SS_DUMP_MARK},
    {"OOM_DETAIL", "OOM_TRIGGER", SS_DUMP_OOM},
    {"OOM_DETAIL", NULL, SS_DUMP_OTHER},
    {"ACCESS", "WRITE", SS_DUMP_WRITE},
    {"ACCESS", NULL, SS_DUMP_READ},
};

static int find_kind(const ss_dump_cells *cells)
{
    for (size_t i = 0; i < SS_COUNT(kinds); i++)
        if (!strcasecmp(cells->text[SS_DUMP_EVENT], kinds[i].event) &&
            (!kinds[i].type || !strcasecmp(cells->text[SS_DUMP_TYPE], kinds[i].type)))
            return (int)i;
    return SS_UNKNOWN;
}

static int find_pool(const char *type)
{
    static const struct {
        const char *type;
        ss_dump_pool pool;
    } pools[] = {{"PTA", SS_POOL_PYTORCH},       {"PTA_WORKSPACE", SS_POOL_WORKSPACE},
                 {"ATB", SS_POOL_ATB},           {"MINDSPORE", SS_POOL_MINDSPORE},
                 {"HAL", SS_POOL_DRIVER},        {"HOST", SS_POOL_DRIVER},
                 {"HOST_PINNED", SS_POOL_PINNED}};
    for (size_t i = 0; i < SS_COUNT(pools); i++)
        if (!strcasecmp(type, pools[i].type))
            return (int)pools[i].pool;
    return SS_UNKNOWN;
}

enum { ADDRESS, SIZE, TOTAL, USED, ALLOCATION, OWNER, SHADOW, REQUEST, STREAM, TASK, ATTRIBUTE_COUNT };

typedef struct attributes {
    ss_span values[ATTRIBUTE_COUNT]; /* empty when absent */
} attributes;

static int find_key(ss_span key)
{
    static const char *const keys[ATTRIBUTE_COUNT] = {"addr",  "size",   "total",    "used",     "allocation_id",
                                                      "owner", "shadow", "req_size", "streamId", "taskId"};
#pragma GCC unroll ATTRIBUTE_COUNT
    for (int i = 0; i < ATTRIBUTE_COUNT; i++)
        if (ss_span_is(key, keys[i]))
            return i;
    return SS_UNKNOWN;
}

/* Takes text up to `end`, a comma or a closing brace, less its quotes and blanks. */
static ss_span take_part(const char **cursor, char end)
{
    const char *at = *cursor;
    while (*at == '{' || *at == '"' || *at == ' ')
        at++;
    const char *start = at;
    while (*at && *at != end && *at != ',' && *at != '}')
        at++;
    *cursor = at;
    while (at > start && (at[-1] == '"' || at[-1] == ' '))
        at--;
    return (ss_span){start, (size_t)(at - start)};
}

/* Attributes are {key:value,...} in CSV, and JSON in the database. No value that we need has a comma. */
static attributes read_attributes(const char *at)
{
    attributes found = {0};
    for (; *at; at += *at != 0) {
        int key = find_key(take_part(&at, ':'));
        if (*at != ':')
            continue;
        at++;
        ss_span value = take_part(&at, ',');
        if (key >= 0)
            found.values[key] = value;
    }
    return found;
}

static int64_t attribute_number(const attributes *found, int key, int64_t fallback)
{
    ss_span value = found->values[key];
    char text[32] = "";
    if (value.length && value.length < sizeof text)
        memcpy(text, value.text, value.length);
    ss_number_parse(text, '.', 1, &fallback);
    return fallback;
}

static ss_dump_figures attribute_figures(const attributes *found)
{
    return (ss_dump_figures){attribute_number(found, SIZE, SS_DUMP_NO_FIGURE),
                             attribute_number(found, USED, SS_DUMP_NO_FIGURE),
                             attribute_number(found, TOTAL, SS_DUMP_NO_FIGURE)};
}

static int64_t believable_size(int64_t bytes)
{
    /* The oldest dialect makes the size of a free negative. */
    return bytes < -SS_MAX_BLOCK_BYTES || bytes > SS_MAX_BLOCK_BYTES ? SS_UNKNOWN : SS_MAX(bytes, -bytes);
}

/* A label is a path such as PTA@model@weight. */
static ss_owner owner_of(const char *label)
{
    static const struct {
        const char *part;
        ss_owner owner;
    } parts[] = {{"gradient", SS_OWNER_GRADIENT},
                 {"optimizer_state", SS_OWNER_OPTIMIZER_STATE},
                 {"weight", SS_OWNER_PARAMETER},
                 {"weights", SS_OWNER_PARAMETER},
                 {"sharded_weight", SS_OWNER_PARAMETER},
                 {"all_gather", SS_OWNER_COMMUNICATION},
                 {"all_gather_output", SS_OWNER_COMMUNICATION},
                 {"HCCL", SS_OWNER_COMMUNICATION},
                 {"activation", SS_OWNER_ACTIVATION}};
    for (size_t i = 0; i < SS_COUNT(parts); i++)
        for (const char *at = label; (at = strchr(at, '@')); at++)
            if (strcspn(at + 1, "@") == strlen(parts[i].part) && ss_starts_with(at + 1, parts[i].part))
                return parts[i].owner;
    return SS_OWNER_OTHER;
}

/* Returns the bad column, or SS_UNKNOWN. */
static int read_block(ss_process *process, const ss_dump_cells *cells, const attributes *found, ss_dump_row *row)
{
    int pool = find_pool(cells->text[SS_DUMP_TYPE]);
    row->key = (uint64_t)attribute_number(found, ADDRESS, cells->numbers[SS_DUMP_POINTER]);
    ss_dump_figures figures = cells->is_early ? cells->figures : attribute_figures(found);
    row->bytes = believable_size(figures.size);
    if (pool < 0)
        return SS_DUMP_TYPE;
    if (row->key == (uint64_t)SS_UNKNOWN || (row->bytes < 0 && row->action == SS_DUMP_MALLOC))
        return SS_DUMP_ATTRIBUTES;
    if (!row->has_device && row->action == SS_DUMP_MALLOC && pool < SS_POOL_DRIVER)
        return SS_DUMP_DEVICE;
    row->name = ss_process_intern(process, found->values[OWNER].text, found->values[OWNER].length);
    const char *label = ss_text(process, row->name);
    row->owner = (uint8_t)(*label ? owner_of(label) : SS_OWNER_OTHER);
    row->pool = (uint8_t)(ss_starts_with(label, "PTA_WORKSPACE") ? SS_POOL_WORKSPACE : pool);
    row->shadow = ss_span_is(found->values[SHADOW], "true");
    row->reserved = pool < SS_POOL_DRIVER ? believable_size(figures.reserved) : SS_UNKNOWN;
    row->used = pool < SS_POOL_DRIVER ? believable_size(figures.used) : SS_UNKNOWN;
    return SS_UNKNOWN;
}

/* The database keeps the quotes that the CSV needs. */
static const char *unquoted(const char *text, size_t *length)
{
    *length = strlen(text);
    if (*length < 2 || text[0] != '"' || text[*length - 1] != '"')
        return text;
    *length -= 2;
    return text + 1;
}

/* torch._ops.aten.addmm.default is aten::addmm everywhere else. */
static ss_name convert_name(ss_process *process, const char *text, size_t length)
{
    const char *space = ss_starts_with(text, "torch._ops.") ? text + strlen("torch._ops.") : NULL;
    const char *dot = space ? strchr(space, '.') : NULL;
    char name[256];
    if (!dot || length >= sizeof name)
        return ss_process_intern(process, text, length);
    snprintf(name, sizeof name, "%.*s::%.*s", (int)(dot - space), space, (int)strcspn(dot + 1, "."), dot + 1);
    return ss_names_intern_string(&process->names, name);
}

static ss_name read_name(ss_dump_process *into, const char *cell)
{
    size_t length;
    const char *text = unquoted(cell, &length);
    ss_name *known = ss_memo_find(into->process, &into->names, text, length);
    if (!*known)
        *known = convert_name(into->process, text, length);
    return *known;
}

static bool is_execution(unsigned action)
{
    return action == SS_DUMP_KERNEL_START || action == SS_DUMP_KERNEL_END;
}

static int read_particulars(ss_dump_process *into, const ss_dump_cells *cells, ss_dump_row *row)
{
    attributes found = read_attributes(cells->text[SS_DUMP_ATTRIBUTES]);
    bool is_access = row->action == SS_DUMP_READ || row->action == SS_DUMP_WRITE;
    if (is_access || row->action == SS_DUMP_MALLOC)
        row->allocation = (uint64_t)attribute_number(&found, ALLOCATION, 0);
    if (is_access) {
        row->key = (uint64_t)attribute_number(&found, ADDRESS, cells->numbers[SS_DUMP_POINTER]);
        return SS_UNKNOWN;
    }
    if (row->action != SS_DUMP_FREE && row->action != SS_DUMP_OTHER) {
        ss_span stack;
        stack.text = unquoted(cells->text[SS_DUMP_PYTHON_STACK], &stack.length);
        row->stack = ss_call_stack_parse(into->process, &into->stacks, stack);
    }
    if (row->action == SS_DUMP_MALLOC || row->action == SS_DUMP_FREE)
        return read_block(into->process, cells, &found, row);
    row->name = read_name(into, cells->text[SS_DUMP_NAME]);
    if (row->action == SS_DUMP_OOM) {
        row->bytes = believable_size(attribute_number(&found, REQUEST, SS_DUMP_NO_FIGURE));
    } else if (row->action == SS_DUMP_RANGE_END) {
        const char *number = strrchr(ss_text(into->process, row->name), ' ');
        row->key = number ? strtoull(number, NULL, 10) : cells->ended_range;
    } else if (is_execution(row->action)) {
        row->tid = attribute_number(&found, STREAM, 0);
        row->key = (uint64_t)attribute_number(&found, TASK, 0);
    }
    return SS_UNKNOWN;
}

/* A row with no pid belongs to the first process, whose pid may come in a later row. */
static ss_status find_process(ss_dump *dump, int64_t pid, ss_dump_process **found, ss_error *err)
{
    SS_VEC_EACH (ss_dump_process, known, &dump->processes) {
        *found = known;
        if (known->process->pid <= 0)
            known->process->pid = SS_MAX(pid, 0);
        if (known->process->pid == pid || pid <= 0)
            return SS_OK;
    }
    if (dump->processes.count >= MAX_PROCESSES)
        return ss_fail(err, SS_ERR_LIMIT, "the dump has over %d processes", MAX_PROCESSES);
    ss_process *process = ss_load_add_process(dump->load);
    if (!process || !ss_vec_push(&dump->processes, (ss_dump_process){.process = process}))
        return ss_fail_nomem(err);
    process->pid = SS_MAX(pid, 0);
    *found = ss_vec_last(&dump->processes);
    return SS_OK;
}

/* The device reports a kernel's start and end without a process, so they go to the last one that launched on it. */
static int64_t find_pid(ss_dump *dump, const ss_dump_cells *cells, ss_dump_action action)
{
    int64_t pid = cells->numbers[SS_DUMP_PID];
    int64_t *launcher = &dump->launchers[(uint8_t)cells->numbers[SS_DUMP_DEVICE]];
    if (action == SS_DUMP_LAUNCH)
        *launcher = SS_MAX(pid, 0);
    return pid < 0 && is_execution(action) ? *launcher : pid;
}

/* The oldest dialects have microseconds, even where the heading says nanoseconds. */
static ss_time nanoseconds(int64_t stamp)
{
    return stamp >= 100000000000000 && stamp < INT64_MAX / 1000 ? stamp * 1000 : stamp;
}

ss_status ss_dump_add_row(ss_dump *dump, const ss_dump_cells *cells, int *bad_column, ss_error *err)
{
    const int64_t *numbers = cells->numbers;
    int kind = find_kind(cells);
    int64_t pid = kind < 0 ? 0 : find_pid(dump, cells, kinds[kind].action);
    *bad_column = kind < 0                    ? SS_DUMP_EVENT
                  : numbers[SS_DUMP_TIME] < 0 ? SS_DUMP_TIME
                  : pid < 0                   ? SS_DUMP_PID
                                              : SS_UNKNOWN;
    if (*bad_column >= 0)
        return SS_OK;
    ss_dump_process *into;
    SS_TRY(find_process(dump, pid, &into, err));
    const char *device = cells->text[SS_DUMP_DEVICE];
    bool on_npu = numbers[SS_DUMP_DEVICE] >= 0 && numbers[SS_DUMP_DEVICE] <= UINT8_MAX;
    ss_dump_row row = {.id = numbers[SS_DUMP_ID] < 0 ? (int64_t)into->rows.count : numbers[SS_DUMP_ID],
                       .tid = numbers[SS_DUMP_TID],
                       .time = nanoseconds(numbers[SS_DUMP_TIME]),
                       .device = on_npu ? ss_device_of(SS_DEVICE_NPU, (int)numbers[SS_DUMP_DEVICE]) : 0,
                       .has_device = on_npu || !strcasecmp(device, "cpu") || !strcasecmp(device, "host"),
                       .action = (uint8_t)kinds[kind].action};
    *bad_column = read_particulars(into, cells, &row);
    return *bad_column >= 0 || ss_vec_push(&into->rows, row) ? SS_OK : ss_fail_nomem(err);
}
