/* Reads ascend_pytorch_profiler_<rank>.db into the same spans and changes as the text files give. */
#include "read/ascend/profile.h"
#include "read/call_stack.h"
#include "read/event_list.h"

#include <ctype.h>

/* Strings are stored as ids into STRING_IDS. A globalTid has the process id in its high half and the thread id in its
 * low half. */
#define TEXT_OF(column) "(SELECT value FROM STRING_IDS WHERE id = " column ")"

enum { SPAN_BEGIN, SPAN_END, SPAN_THREAD, SPAN_NAME, SPAN_MORE };
enum { CALL_TYPE = SPAN_MORE, CALL_SEQUENCE, CALL_FORWARD_THREAD, CALL_SHAPES, CALL_TYPES, CALL_STACK };
enum { QUEUE_CORRELATION = SPAN_MORE };
enum { CONNECTION = SPAN_MORE, TASK_DEVICE, TASK_COMPUTES };
enum { MEMORY_NAME, MEMORY_DEVICE, MEMORY_SIZE, MEMORY_MOMENT, MOMENT_COLUMNS = 3 };
enum { API_OPERATOR = 50001, MOST_QUERIES = 4 };

static int64_t number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? SS_UNKNOWN : sqlite3_column_int64(row, column);
}

static ss_name name_of(ss_ascend_profile *profile, sqlite3_stmt *row, int column)
{
    return ss_names_intern_string(&profile->process->names, ss_database_text(row, column));
}

static ss_span text_of(sqlite3_stmt *row, int column)
{
    const char *text = ss_database_text(row, column);
    return (ss_span){text, strlen(text)};
}

static ss_ascend_span span_of(ss_ascend_profile *profile, sqlite3_stmt *row, ss_ascend_track track)
{
    uint64_t thread = (uint64_t)number(row, SPAN_THREAD);
    return (ss_ascend_span){.begin = number(row, SPAN_BEGIN),
                            .end = number(row, SPAN_END),
                            .pid = (int64_t)(thread >> 32),
                            .tid = (uint32_t)thread,
                            .sequence = SS_UNKNOWN,
                            .name = name_of(profile, row, SPAN_NAME),
                            .track = (uint8_t)track};
}

static void add_span(ss_ascend_profile *profile, const ss_ascend_span *span)
{
    if (span->begin < 0 || span->end < span->begin)
        ss_process_add_flaw(profile->process, "events with no valid time were left out");
    else
        ss_ascend_add_span(profile, span);
}

static bool has_letters(const char *text)
{
    while (*text && !isalpha((unsigned char)*text))
        text++;
    return *text;
}

static void read_call(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    ss_ascend_span span =
        span_of(profile, row, number(row, CALL_TYPE) == API_OPERATOR ? SS_TRACK_OPERATOR : SS_TRACK_PYTHON);
    span.stack = ss_call_stack_parse(profile->process, &profile->stacks, text_of(row, CALL_STACK));
    span.sequence = SS_MAX(number(row, CALL_SEQUENCE), SS_UNKNOWN);
    span.forward_thread = (uint16_t)sqlite3_column_int(row, CALL_FORWARD_THREAD);
    /* Some versions put shapes and types under each other's heading. */
    int types = has_letters(ss_database_text(row, CALL_SHAPES)) ? CALL_SHAPES : CALL_TYPES;
    if (*ss_database_text(row, types))
        span.detail = ss_ascend_inputs(profile, text_of(row, CALL_SHAPES + CALL_TYPES - types), text_of(row, types));
    add_span(profile, &span);
}

static void read_queue(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    bool is_dequeue = ss_starts_with(ss_database_text(row, SPAN_NAME), "Dequeue");
    ss_ascend_span span = span_of(profile, row, is_dequeue ? SS_TRACK_DEQUEUE : SS_TRACK_ENQUEUE);
    span.correlation = (uint64_t)number(row, QUEUE_CORRELATION) + 1;
    add_span(profile, &span);
}

/* `phase` says which end of a launch's arrow the span is. */
static void add_connected(ss_ascend_profile *profile, sqlite3_stmt *row, ss_ascend_span span, char phase)
{
    add_span(profile, &span);
    if (span.begin >= 0)
        ss_ascend_add_flow(profile, &profile->launches, phase, (uint64_t)number(row, CONNECTION), &span);
}

static void read_runtime(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    add_connected(profile, row, span_of(profile, row, SS_TRACK_RUNTIME), 's');
}

static void read_collective(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    add_connected(profile, row, span_of(profile, row, SS_TRACK_COLLECTIVE), 'f');
}

static void read_task(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    ss_ascend_span span = span_of(profile, row, SS_TRACK_DEVICE);
    profile->device = (uint8_t)sqlite3_column_int(row, TASK_DEVICE);
    span.task_type = sqlite3_column_int(row, TASK_COMPUTES)
                         ? ss_names_intern_string(&profile->process->names, "AI_CORE")
                         : span.name;
    add_connected(profile, row, span, 'f');
}

static int64_t size_at(sqlite3_stmt *row, int column)
{
    int64_t bytes = number(row, column);
    return bytes >= 0 && bytes <= SS_MAX_BLOCK_BYTES ? bytes : SS_UNKNOWN;
}

static ss_ascend_change read_moment(sqlite3_stmt *row, int first)
{
    return (ss_ascend_change){.time = number(row, first),
                              .allocated = size_at(row, first + 1),
                              .reserved = size_at(row, first + 2),
                              .device = ss_device_of(SS_DEVICE_NPU, sqlite3_column_int(row, MEMORY_DEVICE))};
}

static void read_record(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    ss_ascend_add_total(profile, ss_database_text(row, MEMORY_NAME), read_moment(row, MEMORY_MOMENT));
}

static void read_block(ss_ascend_profile *profile, sqlite3_stmt *row)
{
    ss_ascend_change ends[] = {read_moment(row, MEMORY_MOMENT), read_moment(row, MEMORY_MOMENT + MOMENT_COLUMNS)};
    if (size_at(row, MEMORY_SIZE) >= 0)
        ss_ascend_add_block(profile, ss_database_text(row, MEMORY_NAME), size_at(row, MEMORY_SIZE), ends);
}

// clang-format off
/* For each part, the first query that compiles is used. A table exists only if its data was recorded, and files from
 * 2024 have other columns. */
static const struct {
    void (*read_row)(ss_ascend_profile *profile, sqlite3_stmt *row);
    const char *queries[MOST_QUERIES];
} parts[] = {
#define GUESSED_TYPE \
    "(CASE WHEN fwdThreadId NOT NULL THEN 50001 WHEN a.connectionId NOT NULL THEN 50002 ELSE 50003 END)"
#define CALLS(type, stack, chains) \
    "SELECT startNs, endNs, globalTid, " TEXT_OF("name") ", " type ", sequenceNumber, fwdThreadId, " \
    TEXT_OF("inputShapes") ", " TEXT_OF("inputDtypes") ", " stack " FROM PYTORCH_API a" chains \
    " WHERE " type " IN (50001, 50003)"
#define CHAINS \
    " LEFT JOIN (SELECT chain, group_concat(frame, ';') AS frames FROM (SELECT c.id AS chain, " TEXT_OF("stack") \
    " AS frame FROM PYTORCH_CALLCHAINS c ORDER BY c.id, stackDepth) GROUP BY chain) ON chain = callchainId"
    {read_call,
     {CALLS("type", "frames", CHAINS), CALLS("type", "NULL", ""),
      CALLS(GUESSED_TYPE, "frames", CHAINS), CALLS(GUESSED_TYPE, "NULL", "")}},
#define QUEUE(type) \
    "SELECT startNs, endNs, globalTid, " TEXT_OF("name") ", c.connectionId FROM PYTORCH_API a" \
    " JOIN CONNECTION_IDS c ON c.id = a.connectionId WHERE " type " = 50002"
    {read_queue, {QUEUE("type"), QUEUE(GUESSED_TYPE)}},
    {read_runtime, {"SELECT startNs, endNs, globalTid, " TEXT_OF("name") ", connectionId FROM CANN_API"}},
#define TASKS \
    "SELECT startNs, endNs, streamId, " TEXT_OF("coalesce(c.name, t.taskType)") ", connectionId, deviceId," \
    " c.name NOT NULL FROM TASK t LEFT JOIN COMPUTE_TASK_INFO c USING (globalTaskId)"
    {read_task, {TASKS " WHERE connectionId NOT IN (SELECT connectionId FROM COMMUNICATION_OP)", TASKS}},
    {read_collective, {"SELECT startNs, endNs, groupName, " TEXT_OF("opName") ", connectionId FROM COMMUNICATION_OP"}},
    {read_block,
     {"SELECT " TEXT_OF("name") ", deviceId, max(size, -size), allocationTime, allocationTotalAllocated,"
      " allocationTotalReserved, min(releaseTime, coalesce(activeReleaseTime, releaseTime)),"
      " releaseTotalAllocated, releaseTotalReserved FROM OP_MEMORY",
      "SELECT " TEXT_OF("name") ", device_id, max(size, -size), allocation_time, allocation_total_allocated,"
      " allocation_total_reserved, min(release_time, coalesce(active_release_time, release_time)),"
      " release_total_allocated, release_total_reserved FROM OP_MEMORY"}},
    {read_record,
     {"SELECT " TEXT_OF("component") ", deviceId, 0, timestamp, totalAllocated, totalReserved FROM MEMORY_RECORD",
      "SELECT " TEXT_OF("component") ", device_id, 0, time_stamp, total_allocated, total_reserved"
      " FROM MEMORY_RECORD"}},
};
// clang-format on

bool ss_ascend_is_database(const char *head, size_t length)
{
    enum { FIRST_PAGE_TYPE_AT = 100, INTERIOR_PAGE = 5 };
    if (!ss_database_recognise(head) || memmem(head, length, "_dump", strlen("_dump")))
        return false;
    /* A profile has about forty tables, so its schema overflows the first page and may not be in `head`. An msmemscope
     * dump's schema fits in that page. */
    return (length > FIRST_PAGE_TYPE_AT && head[FIRST_PAGE_TYPE_AT] == INTERIOR_PAGE) ||
           memmem(head, length, "STRING_IDS", strlen("STRING_IDS")) ||
           memmem(head, length, "SESSION_TIME_INFO", strlen("SESSION_TIME_INFO"));
}

ss_status ss_ascend_read_database(void *context, sqlite3 *database, ss_error *err)
{
    (void)err;
    ss_ascend_profile *profile = context;
    for (size_t i = 0; i < SS_COUNT(parts); i++) {
        sqlite3_stmt *rows = NULL;
        for (size_t query = 0; !rows && query < MOST_QUERIES && parts[i].queries[query]; query++)
            rows = ss_database_query(database, parts[i].queries[query]);
        int code = rows ? SQLITE_DONE : sqlite3_errcode(database);
        while (rows && (code = sqlite3_step(rows)) == SQLITE_ROW)
            parts[i].read_row(profile, rows);
        if (code != SQLITE_DONE && !ss_starts_with(sqlite3_errmsg(database), "no such table"))
            ss_process_add_flaw(profile->process, "part of the database could not be read: %s",
                                sqlite3_errmsg(database));
        sqlite3_finalize(rows);
    }
    return SS_OK;
}
