#include "present/present.h"

void ss_write_checks(ss_json *json, const ss_checks *checks, bool passed)
{
    static const char *const outcomes[] = {"passed", "failed", "unknown"};
    ss_json_bool(json, "passed", passed);
    SS_JSON_EACH (json, "checks", const ss_check, check, &checks->list) {
        ss_json_string(json, "kind", check->kind);
        ss_json_string(json, "outcome", outcomes[check->outcome]);
        ss_json_string(json, "message", check->message);
        if (strcmp(check->kind, "step") == 0) {
            ss_json_duration(json, "median_us", check->value);
            ss_json_duration(json, "limit_us", check->limit);
        } else {
            ss_json_count(json, "bytes", check->value);
            ss_json_count(json, "limit_bytes", check->limit);
        }
    }
}

void ss_print_checks(FILE *out, const ss_checks *checks)
{
    static const char *const outcomes[] = {"ok", "FAILED", "UNKNOWN"};
    SS_VEC_EACH (const ss_check, check, &checks->list)
        ss_print_line(out, "%-8s %-6s %s", outcomes[check->outcome], check->kind, check->message);
}
