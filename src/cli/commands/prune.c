#include "base/file.h"
#include "capture/location.h"
#include "cli/command.h"
#include "read/capture/standing.h"

#include <time.h>

enum { DEFAULT_KEEP = 5, SECONDS_PER_HOUR = 60 * 60, SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR };

typedef struct limits {
    int64_t keep, days, bytes;
    bool takes_unclosed;
} limits;

typedef struct found_capture {
    const char *path;
    ss_folder_facts facts;
} found_capture;

typedef SS_VEC(found_capture) capture_list;

static ss_status read_limits(const ss_call *call, limits *out, ss_error *err)
{
    const char *size = ss_option_text(call, "max-size");
    bool has_other_limit = size || ss_option_text(call, "older-than");
    *out = (limits){has_other_limit ? INT64_MAX : DEFAULT_KEEP, INT64_MAX, INT64_MAX,
                    ss_option_text(call, "unclosed") != NULL};
    if (size && !ss_parse_bytes(size, &out->bytes))
        return ss_fail(err, SS_ERR_USAGE, "--max-size must be a size such as 10G, not '%s'", size);
    SS_TRY(ss_option_number(call, "keep", &out->keep, err));
    return ss_option_number(call, "older-than", &out->days, err);
}

static int newest_first(const void *left, const void *right)
{
    const found_capture *a = left;
    const found_capture *b = right;
    return a->facts.changed != b->facts.changed ? SS_COMPARE(b->facts.changed, a->facts.changed)
                                                : strcmp(b->path, a->path);
}

static ss_status find_captures(const char *folder, ss_arena *arena, capture_list *out, ss_error *err)
{
    ss_paths entries = {0};
    ss_status status = ss_folder_list(folder, arena, &entries, err);
    if (status != SS_OK)
        ss_error_prepend(err, "%s: ", folder);
    for (size_t i = 0; status == SS_OK && i < entries.count; i++) {
        const char *path = entries.items[i];
        ss_capture_standing standing = ss_capture_inspect(path);
        if (standing != SS_CAPTURE_NOT_ONLY_OURS && standing != SS_CAPTURE_EMPTY &&
            !ss_vec_push(out, ((found_capture){path, ss_folder_measure(path)})))
            status = ss_fail_nomem(err);
    }
    ss_vec_release(&entries);
    ss_vec_sort(out, newest_first);
    return status;
}

/* NULL when it can go. The capture is inspected again, because removing the others may have taken a long time. */
static const char *reason_to_keep(const found_capture *capture, bool takes_unclosed)
{
    ss_capture_standing standing = ss_capture_inspect(capture->path);
    bool is_quiet = time(NULL) - capture->facts.changed / 1000000000 >= SECONDS_PER_HOUR;
    if (standing == SS_CAPTURE_NOT_ONLY_OURS)
        return "which has just changed";
    if (standing == SS_CAPTURE_RUNNING)
        return "which is still being recorded";
    if (standing >= SS_CAPTURE_ELSEWHERE_ENDED && !is_quiet)
        return "which may still be in use on another host or in a container";
    if (standing == SS_CAPTURE_ELSEWHERE && !takes_unclosed)
        return "which was left open on another host or in a container; if its job has ended, add --unclosed";
    return NULL;
}

static ss_status prune(const capture_list *captures, limits most, bool dry_run, ss_error *err)
{
    const char *verb = dry_run ? "would remove" : "removed";
    int64_t now = time(NULL);
    int64_t bytes = 0;
    int64_t freed = 0;
    size_t removed = 0;
    for (size_t i = 0; i < captures->count; i++) {
        const found_capture *capture = &captures->items[i];
        bytes += capture->facts.bytes;
        int64_t days = (now - capture->facts.changed / 1000000000) / SECONDS_PER_DAY;
        if ((int64_t)i < most.keep && days < most.days && bytes <= most.bytes)
            continue;
        const char *reason = reason_to_keep(capture, most.takes_unclosed);
        if (reason) {
            ss_print_line(stdout, "kept %s, %s", capture->path, reason);
            continue;
        }
        if (!dry_run)
            SS_TRY(ss_capture_remove(capture->path, err));
        ss_print_line(stdout, "%s %s (%s)", verb, capture->path, ss_format_bytes((double)capture->facts.bytes).text);
        freed += capture->facts.bytes;
        removed++;
    }
    ss_print_line(stdout, "%s %zu of %zu captures, %s of %s", verb, removed, captures->count,
                  ss_format_bytes((double)freed).text, ss_format_bytes((double)bytes).text);
    return SS_OK;
}

static ss_status run(ss_call *call, ss_error *err)
{
    limits most;
    SS_TRY(read_limits(call, &most, err));
    ss_arena arena = {0};
    capture_list captures = {0};
    ss_status status =
        find_captures(call->operand_count ? call->operands[0] : SS_CAPTURES_FOLDER, &arena, &captures, err);
    if (status == SS_OK)
        status = prune(&captures, most, ss_option_text(call, "dry-run") != NULL, err);
    ss_vec_release(&captures);
    ss_arena_release(&arena);
    return status;
}

const ss_command ss_command_prune = {
    .name = "prune",
    .purpose = "remove old captures from ./stepscope-captures or another folder",
    .operands = "[FOLDER]",
    .example = "stepscope prune --keep 3",
    .options =
        (const ss_option[]){
            {"keep", 0, "N", "keep at most the N newest; 5 when no other limit is given"},
            {"older-than", 0, "DAYS", "remove those last written this many days ago or more"},
            {"max-size", 0, "SIZE", "remove the oldest until the rest fit in SIZE"},
            {"unclosed", 0, NULL, "also those left open on another host, once they have been quiet for an hour"},
            {"dry-run", 0, NULL, "only say what would be removed"},
            {0},
        },
    .max_operands = 1,
    .run = run,
};
