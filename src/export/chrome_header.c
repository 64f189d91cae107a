#include "export/chrome_header.h"

#include "base/json.h"
#include "base/put.h"
#include "base/utf8.h"

#include <sqlite3.h>

#define METADATA_PREFIX "metadata."

static void put_string(ss_buffer *out, const char *text)
{
    ss_put_json_string(out, text, strlen(text));
}

/* Kineto rounds the base down to a quarter of a year. HTA ignores the base, so all ranks' files need the same one. */
ss_time ss_chrome_base_time(const ss_export *job)
{
    const ss_time period = INT64_C(7889238) * 1000000000;
    ss_time origin = ss_export_origin(job);
    return origin > 0 ? origin / period * period : 0;
}

static bool is_our_key(const char *key)
{
    static const char *const keys[] = {"schemaVersion",       "distributedInfo", "displayTimeUnit",
                                       "baseTimeNanoseconds", "traceEvents",     "stepscope"};
    for (size_t i = 0; i < SS_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

/* SQLite checks the grammar. The query also measures the nesting, because readers of the trace limit it. */
bool ss_is_json(const char *text)
{
    static const char query[] =
        "WITH RECURSIVE nested(value, depth) AS (SELECT ?1, 1 WHERE json_valid(?1) UNION ALL "
        "SELECT item.value, depth + 1 FROM nested, json_each(nested.value) AS item "
        "WHERE item.type IN ('array', 'object') AND depth <= 64) SELECT max(depth) <= 64 FROM nested";
    ss_buffer valid = {0};
    ss_utf8_append_valid(&valid, text, strlen(text));
    sqlite3 *database = NULL;
    sqlite3_stmt *statement = NULL;
    bool is_json = valid.length == strlen(text) && sqlite3_open(":memory:", &database) == SQLITE_OK &&
                   sqlite3_prepare_v2(database, query, -1, &statement, NULL) == SQLITE_OK &&
                   sqlite3_bind_text(statement, 1, text, -1, SQLITE_STATIC) == SQLITE_OK &&
                   sqlite3_step(statement) == SQLITE_ROW && sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(database);
    ss_buffer_release(&valid);
    return is_json;
}

static void put_metadata(ss_buffer *out, const ss_process *process)
{
    SS_VEC_EACH (ss_property, property, &process->properties) {
        if (!ss_starts_with(property->key, METADATA_PREFIX))
            continue;
        const char *key = property->key + strlen(METADATA_PREFIX);
        put_string(out, is_our_key(key) ? property->key : key);
        ss_put_text(out, ": ");
        if (ss_is_json(property->value))
            ss_put_text(out, property->value);
        else
            put_string(out, property->value);
        ss_put_text(out, ",\n");
    }
}

static bool holds_one_rank(const ss_export *job)
{
    SS_VEC_EACH (ss_export_part, part, &job->parts)
        if (part->process->role != SS_ROLE_AGENT && part->process->rank != job->parts.items[0].process->rank)
            return false;
    return true;
}

void ss_chrome_put_header(ss_buffer *out, const ss_export *job)
{
    const ss_process *first = job->parts.items[0].process;
    ss_put_text(out, "{\"schemaVersion\": 1,\n");
    if (holds_one_rank(job)) {
        /* HTA looks for the first "rank" in the text, and needs the space. */
        ss_put_after(out, "\"distributedInfo\": {\"rank\": ", first->rank);
        if (first->world_size)
            ss_put_after(out, ", \"world_size\": ", first->world_size);
        ss_put_text(out, "},\n");
    }
    put_metadata(out, first);
    ss_put_after(out, "\"displayTimeUnit\": \"ms\",\n\"baseTimeNanoseconds\": ", ss_chrome_base_time(job));
    ss_put_text(out, ",\n");
}

void ss_chrome_put_footer(ss_buffer *out, const ss_export *job)
{
    const char *separator = "";
    ss_put_text(out, "\"stepscope\": {\"version\": \"" SS_VERSION "\", \"flaws\": [");
    SS_VEC_EACH (ss_export_part, part, &job->parts) {
        for (size_t i = 0; i < part->process->flaws.count; i++, separator = ", ") {
            ss_put_text(out, separator);
            ss_put_after(out, "{\"rank\":", part->process->rank);
            ss_put_text(out, ",\"message\":");
            put_string(out, part->process->flaws.items[i]);
            ss_put_byte(out, '}');
        }
    }
    ss_put_text(out, *separator ? "], \"complete\": false}}\n" : "], \"complete\": true}}\n");
}
