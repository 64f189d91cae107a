/* walk_state.h - a thread's cache of Python stacks, which the recorder can search without knowing CPython.
 *
 * The Python probe sets an anchor at each intercepted call, and the frames outside it cannot change until it returns.
 * The recorder hashes the frames inside the anchor, and looks the hash up. Only a new stack needs a call into the
 * probe's library, which costs as much as the hash. CPython 3.10's frames cannot be hashed here, so it always makes the
 * call. */
#ifndef SS_RECORD_THREAD_WALK_STATE_H
#define SS_RECORD_THREAD_WALK_STATE_H

#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/names.h"

#include <stdatomic.h>

typedef struct ss_recent_stack {
    uint64_t key;
    uint32_t stack;
} ss_recent_stack;

enum { SS_RECENT_STACK_BITS = 12, SS_MAX_HASHED_FRAMES = 513 };

/* Describes the interpreter's linked list of frames by three offsets. */
typedef struct ss_frame_chain {
    const void *holder; /* `top` is an offset from *holder; NULL when there is no such list */
    uint16_t top;
    uint16_t caller, place; /* offsets in a frame; the word at `place` identifies the instruction */
} ss_frame_chain;

/* Frames from `anchor` outwards are known to be `anchor_stack`. */
typedef struct ss_walk_state {
    const void *anchor;
    uint32_t anchor_stack;
    ss_name label;            /* the user's label, which becomes the innermost frame */
    uint64_t generation;      /* 0 until `recent` exists */
    ss_recent_stack *recent;  /* whole walks, by hash */
    ss_frame_chain chain;     /* valid while there is an anchor */
    const void *thread_state; /* the interpreter's; valid while there is an anchor */
    bool knows_thread, is_autograd_thread;
    ss_map frames;
    size_t counted_bytes; /* of those two caches, as our own memory */
} ss_walk_state;

/* Raised when a code object is freed, since its address may be reused. The caches of other generations are stale. */
SS_API extern _Atomic uint64_t ss_walk_generation;

static inline void ss_walk_state_forget(ss_walk_state *walk)
{
    ss_map_clear(&walk->frames);
    if (walk->recent)
        memset(walk->recent, 0, sizeof *walk->recent << SS_RECENT_STACK_BITS);
}

/* `places` is ss_hash_extend() over the frames' places, from the top. `beyond` is the stack outside those frames. */
static inline uint64_t ss_stack_key(uint64_t places, uint32_t beyond)
{
    return ss_hash_extend(places, (uint64_t)beyond + 1);
}

static inline ss_recent_stack *ss_recent_stack_for(const ss_walk_state *walk, uint64_t key)
{
    return &walk->recent[key >> (64 - SS_RECENT_STACK_BITS)];
}

static inline const void *ss_word_at(const void *object, size_t offset)
{
    const void *word;
    memcpy((void *)&word, (const char *)object + offset, sizeof word);
    return word;
}

/* The calling thread's stack if it is anchored and the walker has seen it lately, and otherwise 0. */
SS_INLINE uint32_t ss_recall_stack(const ss_walk_state *walk)
{
    const ss_frame_chain *chain = &walk->chain;
    if (SS_UNLIKELY(!walk->anchor_stack || !walk->anchor || walk->label || !chain->holder ||
                    walk->generation != atomic_load_explicit(&ss_walk_generation, memory_order_relaxed)))
        return 0;
    const void *frame = ss_word_at(ss_word_at(chain->holder, 0), chain->top);
    if (frame == walk->anchor)
        return walk->anchor_stack;
    uint64_t places = 0;
    for (size_t left = SS_MAX_HASHED_FRAMES; frame != walk->anchor; left--) {
        if (SS_UNLIKELY(!frame || !left))
            return 0;
        places = ss_hash_extend(places, (uintptr_t)ss_word_at(frame, chain->place));
        frame = ss_word_at(frame, chain->caller);
    }
    uint64_t key = ss_stack_key(places, walk->anchor_stack);
    const ss_recent_stack *recent = ss_recent_stack_for(walk, key);
    return SS_LIKELY(recent->key == key) ? recent->stack : 0;
}

#endif
