#include "present/present.h"

enum { MAX_FLAWS_PRINTED = 8 };

void ss_write_flaws(ss_json *json, const ss_trace *trace)
{
    ss_json_bool(json, "complete", ss_trace_is_complete(trace));
    SS_JSON_ARRAY (json, "flaws")
        SS_VEC_EACH (ss_process *const, process, &trace->processes)
            SS_VEC_EACH (const char *const, flaw, &(*process)->flaws)
                SS_JSON_OBJECT (json, NULL) {
                    ss_json_int(json, "rank", (*process)->rank);
                    ss_json_int(json, "pid", (*process)->pid);
                    ss_json_string(json, "message", *flaw);
                }
    ss_json_strings(json, "remarks", trace->remarks.items, trace->remarks.count);
}

void ss_print_flaws(FILE *out, const ss_trace *trace)
{
    ss_names said = {0}; /* a rank's workers mostly lack the same thing */
    ss_buffer line = {0};
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        char who[48] = "";
        if (trace->processes.count > 1 && process->role == SS_ROLE_AGENT)
            snprintf(who, sizeof who, "outside the ranks: ");
        else if (trace->processes.count > 1)
            snprintf(who, sizeof who, "%srank %d: ", process->role == SS_ROLE_RANK ? "" : "a helper of ",
                     process->rank);
        for (size_t flaw = 0; flaw < process->flaws.count; flaw++) {
            line.length = 0;
            ss_buffer_printf(&line, "%s%s", who, process->flaws.items[flaw]);
            size_t before = said.entries.count;
            ss_name id = ss_names_intern_string(&said, ss_buffer_text(&line));
            if (!id || (id > before && id <= MAX_FLAWS_PRINTED))
                ss_print_line(out, "incomplete: %s%s", who, process->flaws.items[flaw]);
        }
    }
    size_t seen = said.entries.count;
    ss_names_release(&said);
    ss_buffer_release(&line);
    if (seen > MAX_FLAWS_PRINTED)
        ss_print_line(out, "incomplete: and %zu more; --json lists them all", seen - MAX_FLAWS_PRINTED);
    for (size_t i = 0; i < trace->remarks.count; i++)
        ss_print_line(out, "note: %s", trace->remarks.items[i]);
}
