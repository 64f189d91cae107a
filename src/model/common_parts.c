#include "model/common_parts.h"

#include "base/hash.h"
#include "base/names.h"
#include "base/search.h"

typedef struct table {
    void *items;
    size_t bytes;
} table;

struct ss_common_parts {
    size_t holders;
    ss_names texts;
    ss_arena arena;
    SS_VEC(table) tables;
    ss_map index; /* of `tables`, by hash */
};

ss_common_parts *ss_common_parts_create(void)
{
    ss_common_parts *parts = calloc(1, sizeof *parts);
    return parts ? ss_common_parts_hold(parts) : NULL;
}

ss_common_parts *ss_common_parts_hold(ss_common_parts *parts)
{
    parts->holders++;
    return parts;
}

void ss_common_parts_release(ss_common_parts *parts)
{
    if (!parts || --parts->holders)
        return;
    ss_names_release(&parts->texts);
    ss_arena_release(&parts->arena);
    ss_vec_release(&parts->tables);
    ss_map_release(&parts->index);
    free(parts);
}

const char *ss_common_text(ss_common_parts *parts, const char *text, size_t length)
{
    ss_name name = ss_names_intern(&parts->texts, text, length);
    return name || !length ? ss_names_text(&parts->texts, name) : NULL;
}

void *ss_common_table(ss_common_parts *parts, const void *items, size_t bytes)
{
    for (uint64_t key = ss_hash_bytes(items, bytes);; key++) {
        table *known = ss_vec_keyed(&parts->tables, &parts->index, key, (table){0});
        if (known && !known->items && (known->items = ss_arena_alloc(&parts->arena, bytes)))
            *known = (table){memcpy(known->items, items, bytes), bytes};
        if (!known || !known->items)
            return NULL;
        if (known->bytes == bytes && memcmp(known->items, items, bytes) == 0)
            return known->items;
    }
}
