#include "record/thread/operator_names.h"

enum { MAX_NAMES_PER_THREAD = 8192 };

void ss_operator_name_define(ss_operator_names *names, ss_definitions *definitions, const char *text, uint64_t hash)
{
    if (names->all.count > MAX_NAMES_PER_THREAD)
        ss_map_clear(&names->all);
    uint64_t *known = ss_map_put(&names->all, hash);
    ss_operator_name name = {.id = known && *known ? (ss_name)*known : ss_define_name(definitions, text, strlen(text)),
                             .is_native = ss_starts_with(text, "aten::"),
                             .only_allocates = ss_starts_with(text, "aten::empty")};
    if (known)
        *known = name.id;
    names->recent[hash % SS_RECENT_NAMES].hash = hash;
    names->recent[hash % SS_RECENT_NAMES].name = name;
}

void ss_operator_names_forget(ss_operator_names *names)
{
    ss_map_clear(&names->all);
    memset(names->recent, 0, sizeof names->recent);
}
