#include "present/summary/json.h"
#include "present/flaws.h"
#include "present/ranks/output.h"
#include "present/timing.h"

/* A rank's number comes from a file, and may be anything. */
enum { MOST_MISSING_LISTED = 1 << 20 };

static void write_last_activity(ss_json *json, const ss_digest *digest)
{
    ss_json_begin_object(json, "last");
    ss_json_string(json, "activity", digest->last_activity);
    ss_json_string(json, "file", digest->last_line.file);
    ss_json_count(json, "line", digest->last_line.file ? digest->last_line.line : SS_UNKNOWN);
    ss_json_end_object(json);
    ss_json_begin_array(json, "groups");
    SS_VEC_EACH (const ss_group_progress, progress, &digest->groups) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "group", *progress->group ? progress->group : NULL);
        ss_json_int(json, "entered", progress->entered);
        ss_json_string(json, "last", progress->name);
        ss_json_bool(json, "unfinished", progress->unfinished);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_rank(ss_json *json, const ss_rank *rank, bool has_clocks)
{
    const ss_digest *digest = &rank->digest;
    const char *host = digest->timing.process->host;
    ss_json_begin_object(json, NULL);
    ss_write_timing(json, &digest->timing);
    ss_json_string(json, "host", *host ? host : NULL);
    ss_write_known_micros(json, "working_us", rank->working);
    ss_write_known_micros(json, "waiting_us", rank->waiting);
    ss_write_known_micros(json, "late_us", rank->working < 0 ? SS_UNKNOWN : rank->lateness.time);
    ss_json_bool(json, "straggles", rank->lateness.straggles);
    ss_json_count(json, "collectives", digest->collective_count);
    ss_json_int(json, "matched", rank->matched);
    ss_json_int(json, "came_last", rank->came_last);
    if (has_clocks && rank->clock_spread >= 0)
        ss_json_micros(json, "clock_offset_us", rank->clock_offset);
    else
        ss_json_null(json, "clock_offset_us");
    ss_write_known_micros(json, "clock_spread_us", rank->clock_spread);
    ss_json_string(json, "ending", ss_rank_ending_name((ss_rank_ending)digest->ending));
    write_last_activity(json, digest);
    ss_json_end_object(json);
}

static void write_straggler(ss_json *json, const ss_rank *straggler)
{
    if (!straggler) {
        ss_json_null(json, "straggler");
        return;
    }
    int phase = straggler->lateness.phase;
    ss_json_begin_object(json, "straggler");
    ss_json_int(json, "rank", ss_digest_rank(&straggler->digest));
    ss_json_string(json, "phase", phase == SS_UNKNOWN ? NULL : ss_phase_name(phase));
    ss_json_micros(json, "late_us", straggler->lateness.time);
    ss_json_end_object(json);
}

static void write_halt(ss_json *json, const ss_ranks *ranks)
{
    static const char *const causes[] = {NULL,         "never-entered", "stopped-inside",
                                         "died-after", "mismatch",      "unexplained"};
    const ss_halt *halt = &ranks->halt;
    if (halt->kind == SS_HALT_NONE) {
        ss_json_null(json, "stuck");
        return;
    }
    ss_json_begin_object(json, "stuck");
    ss_json_string(json, "cause", causes[halt->kind]);
    ss_json_begin_array(json, "ranks");
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        if (rank->holds_up)
            ss_json_int(json, NULL, ss_digest_rank(&rank->digest));
    ss_json_end_array(json);
    ss_json_string(json, "collective", halt->collective->name);
    ss_json_string(json, "group", *halt->collective->group ? halt->collective->group : NULL);
    ss_json_int(json, "number", halt->collective->number);
    ss_json_micros(json, "waited_us", halt->collective->duration);
    ss_json_end_object(json);
}

void ss_write_ranks(const ss_trace *trace, const ss_ranks *ranks, const ss_findings *findings)
{
    ss_json json = ss_begin_json(trace);
    ss_json_int(&json, "world_size", ranks->world_size);
    ss_json_begin_array(&json, "missing");
    size_t listed = 0;
    SS_VEC_EACH (const ss_rank_span, span, &ranks->missing)
        for (int rank = span->first; rank <= span->last && listed++ < MOST_MISSING_LISTED; rank++)
            ss_json_int(&json, NULL, rank);
    ss_json_end_array(&json);
    write_straggler(&json, ranks->straggler);
    ss_json_string(&json, "undecided", ranks->straggler ? NULL : ranks->undecided);
    write_halt(&json, ranks);
    ss_write_findings(&json, findings);
    ss_json_count(&json, "clock_reference", ranks->reference ? ss_digest_rank(&ranks->reference->digest) : SS_UNKNOWN);
    ss_json_begin_array(&json, "ranks");
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        write_rank(&json, rank, ranks->reference != NULL);
    ss_json_end_array(&json);
    ss_end_json(&json);
}
