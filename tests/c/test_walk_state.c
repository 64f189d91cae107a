/* A stack is recalled only when every frame above the anchor stands where it stood, and otherwise walked. */
#include "check.h"
#include "record/thread/writer.h"

typedef struct frame {
    uintptr_t place;
    const struct frame *caller;
} frame;

static frame anchor = {1}, outer = {2, &anchor}, inner = {3, &outer};
static struct {
    int other_field;
    const frame *top;
} thread = {0, &inner};
static const void *holder = &thread;
static ss_recent_stack recent[1 << SS_RECENT_STACK_BITS];
static ss_writer writer;
static uint32_t walks;

/* Every walk finds a new stack. */
static uint32_t walk_frames(ss_writer *own)
{
    ss_walk_state *walk = &own->walk;
    if (walk->generation != ss_walk_generation)
        ss_walk_state_forget(walk);
    walk->generation = ss_walk_generation;
    uint64_t places = 0;
    for (const frame *at = thread.top; at && at != walk->anchor; at = at->caller)
        places = ss_hash_extend(places, at->place);
    uint64_t key = ss_stack_key(places, walk->anchor_stack);
    *ss_recent_stack_for(walk, key) = (ss_recent_stack){key, ++walks};
    return walks;
}

int main(void)
{
    writer.walk = (ss_walk_state){
        .anchor = &anchor,
        .anchor_stack = 100,
        .recent = recent,
        .chain = {(const void *)&holder, offsetof(__typeof__(thread), top), offsetof(frame, caller),
                  offsetof(frame, place)},
    };
    ss_set_stack_walker(walk_frames);
    CHECK_EQUAL(ss_writer_walk(&writer), 1);
    CHECK_EQUAL(ss_writer_walk(&writer), 1);

    outer.place = 4; /* the same function, at the same address, called from another line */
    CHECK_EQUAL(ss_writer_walk(&writer), 2);
    outer.place = 2;
    CHECK_EQUAL(ss_writer_walk(&writer), 1);

    writer.walk.anchor_stack = 101;
    CHECK_EQUAL(ss_writer_walk(&writer), 3);
    thread.top = &anchor;
    CHECK_EQUAL(ss_writer_walk(&writer), 101);
    thread.top = &inner;

    outer.caller = NULL; /* a coroutine's frames, which do not lead to the anchor */
    CHECK_EQUAL(ss_writer_walk(&writer), 4);
    outer.caller = &anchor;

    writer.walk.label = 1;
    CHECK_EQUAL(ss_writer_walk(&writer), 5);
    writer.walk.label = 0;

    ss_walk_generation++;
    CHECK_EQUAL(ss_writer_walk(&writer), 6);
    CHECK_EQUAL(ss_writer_walk(&writer), 6);

    ss_set_stack_walker(NULL);
    holder = NULL; /* the interpreter has gone */
    CHECK_EQUAL(ss_writer_walk(&writer), 0);
    return 0;
}
