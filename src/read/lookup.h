/* lookup.h - tables for a reader that fills in a process.
 *
 * When memory runs out, these calls note it on the process and still return something usable. So a reader checks once,
 * with ss_process_check(). */
#ifndef SS_READ_LOOKUP_H
#define SS_READ_LOOKUP_H

#include "base/hash.h"
#include "model/process.h"

/* Returns `succeeded`. */
static inline bool ss_allocated(ss_process *process, bool succeeded)
{
    if (SS_UNLIKELY(!succeeded))
        process->out_of_memory = true;
    return succeeded;
}

/* Like ss_map_put(), but never NULL. */
static inline uint64_t *ss_slot(ss_process *process, ss_map *map, uint64_t key)
{
    static _Thread_local uint64_t spare;
    uint64_t *slot = ss_map_put(map, key);
    return ss_allocated(process, slot) ? slot : memset(&spare, 0, sizeof spare);
}

/* What each text was parsed into, since traces repeat the same shapes and stacks. A zeroed memo is valid and empty. */
typedef struct ss_memo {
    ss_names texts;
    SS_VEC(uint32_t) results; /* by name in `texts` */
    uint32_t spare;
} ss_memo;

static inline void ss_memo_release(ss_memo *memo)
{
    ss_names_release(&memo->texts);
    ss_vec_release(&memo->results);
}

/* The text's result, which starts as 0. The pointer lasts until the next call. A memo that grows large is emptied. */
static inline uint32_t *ss_memo_find(ss_process *process, ss_memo *memo, const char *text, size_t length)
{
    enum { MOST_BYTES = 32 << 20 };
    if (memo->texts.arena.bytes > MOST_BYTES)
        ss_memo_release(memo);
    ss_name name = ss_names_intern(&memo->texts, text, length);
    bool fits = (name || !length) && ss_vec_extend(&memo->results, (size_t)name + 1);
    return ss_allocated(process, fits) ? &memo->results.items[name] : &memo->spare;
}

#endif
