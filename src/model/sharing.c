/* Moves a process's texts and tables into the common parts, and takes the tables back when they must grow. */
#include "model/process.h"

static bool share_text(ss_common_parts *parts, const char **text, size_t length)
{
    const char *common = ss_common_text(parts, *text, length);
    *text = common ? common : *text;
    return common;
}

static bool share_texts(ss_process *process)
{
    ss_common_parts *parts = process->common;
    bool fits = share_text(parts, &process->host, strlen(process->host));
    SS_VEC_EACH (ss_property, each, &process->properties)
        fits = fits && share_text(parts, &each->key, strlen(each->key)) &&
               share_text(parts, &each->value, strlen(each->value));
    SS_VEC_EACH (ss_name_entry, each, &process->names.entries)
        fits = fits && share_text(parts, &each->text, each->length);
    if (fits) {
        ss_arena_release(&process->property_texts);
        ss_arena_release(&process->names.arena);
    }
    return fits;
}

static bool share_tables(ss_process *process)
{
    ss_names *names = &process->names;
    ss_name_entry *entries =
        ss_common_table(process->common, names->entries.items, names->entries.count * sizeof *entries);
    ss_name *slots = ss_common_table(process->common, names->slots, names->slot_count * sizeof *slots);
    ss_frame *frames = ss_common_table(process->common, process->frames.items, process->frames.count * sizeof *frames);
    if (!entries || !slots || !frames)
        return false;
    free(names->entries.items);
    free(names->slots);
    free(process->frames.items);
    ss_map_release(&process->frame_index);
    names->entries.items = entries;
    names->slots = slots;
    process->frames.items = frames;
    return process->borrows_tables = true;
}

void ss_process_share(ss_process *process, ss_common_parts *parts)
{
    /* Reading the events would add these names, and so end the sharing. */
    for (size_t i = 0; process->has & SS_HAS_SHAPES && i < SS_DTYPE_COUNT; i++)
        ss_names_intern_string(&process->names, ss_dtypes[i].name);
    process->common = ss_common_parts_hold(parts);
    bool has_tables = process->names.entries.count && process->frames.count;
    process->out_of_memory |= !share_texts(process) || (has_tables && !share_tables(process));
    ss_vec_shrink(&process->properties);
    ss_vec_shrink(&process->threads);
    ss_vec_shrink(&process->batches);
    ss_vec_shrink(&process->steps);
}

static void *copy_of(const void *items, size_t bytes)
{
    void *copy = malloc(bytes);
    return copy ? memcpy(copy, items, bytes) : NULL;
}

bool ss_process_own_tables(ss_process *process)
{
    if (!process->borrows_tables)
        return true;
    ss_names *names = &process->names;
    ss_name_entry *entries = copy_of(names->entries.items, names->entries.count * sizeof *entries);
    ss_name *slots = copy_of(names->slots, names->slot_count * sizeof *slots);
    if (!entries || !slots) {
        free(entries);
        free(slots);
        process->out_of_memory = true;
        return false;
    }
    names->entries.items = entries;
    names->entries.capacity = names->entries.count;
    names->slots = slots;
    process->borrows_tables = false;
    const ss_frame *frames = process->frames.items;
    size_t count = process->frames.count;
    memset(&process->frames, 0, sizeof process->frames);
    for (size_t i = 0; i < count; i++) /* they all differ, so each gets its old id */
        ss_process_intern_frame(process, frames[i]);
    return !process->out_of_memory;
}
