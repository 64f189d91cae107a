#include "record/events/watch_outputs.h"

#include "record/thread/writer.h"

#include <inttypes.h>
#include <stdio.h>

/* The lock is taken before that of the watches. */
static struct {
    pthread_mutex_t lock;
    ss_outputs_request request;
    int64_t calls;
    SS_VEC(int64_t) watches; /* their numbers */
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    const void *maker, *ender; /* the keys of the thread's open operators with the two names */
    uint64_t last_block;       /* the latest block's id when the maker began */
    uint32_t stack;
} running;

typedef SS_VEC(ss_live_block) block_list;

static void forget_after_fork(void)
{
    shared = (__typeof__(shared)){PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, forget_after_fork);
}

void ss_watch_outputs(const ss_outputs_request *request)
{
    ss_watch_expect();
    pthread_mutex_lock(&shared.lock);
    shared.request = *request;
    shared.calls = 0;
    pthread_mutex_unlock(&shared.lock);
}

void ss_watch_outputs_operator_begin(const ss_operator_fact *fact)
{
    ss_watch_operator_begin(fact);
    if (!ss_watch_is_expected())
        return;
    pthread_mutex_lock(&shared.lock);
    bool makes = shared.calls < shared.request.calls && strcmp(fact->name, shared.request.operator_name) == 0;
    if (!running.ender && strcmp(fact->name, shared.request.until) == 0)
        running.ender = fact->key;
    pthread_mutex_unlock(&shared.lock);
    ss_writer *writer = makes && !running.maker ? ss_writer_enter() : NULL;
    if (!writer)
        return;
    running.maker = fact->key;
    running.stack = ss_writer_stack(writer);
    ss_lock_state(writer->recording);
    running.last_block = writer->recording->state.ledger.last_id;
    ss_unlock_state(writer->recording);
    ss_writer_leave(writer);
}

static int by_id(const void *left, const void *right)
{
    return SS_COMPARE(((const ss_live_block *)left)->id, ((const ss_live_block *)right)->id);
}

/* The outputs are the new blocks with the operator's stack. When C frames are recorded the stacks differ, so any will
 * do. */
static void find_outputs(block_list *outputs)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    const ss_ledger *ledger = &writer->recording->state.ledger;
    bool any_stack = atomic_load(&writer->recording->native_depth);
    ss_lock_state(writer->recording);
    SS_VEC_EACH (const ss_live_block, block, &ledger->blocks)
        if (block->id > running.last_block && !block->device && (any_stack || block->stack == running.stack) &&
            !ss_vec_push(outputs, *block))
            break;
    ss_unlock_state(writer->recording);
    ss_writer_leave(writer);
    ss_vec_sort(outputs, by_id);
}

static void watch_output(const ss_live_block *block, size_t index)
{
    ss_watch_request request = shared.request.each;
    char description[3 * SS_LONGEST_WATCHED_NAME];
    request.view.start = (const uint8_t *)(uintptr_t)block->address; // NOLINT(performance-no-int-to-ptr)
    request.view.dimensions = request.view.strides[0] = 1;
    request.view.sizes[0] = (size_t)block->bytes / request.view.item_size;
    snprintf(description, sizeof description, "%s[%zu] output %zu of %s, call %" PRId64, shared.request.dtype,
             request.view.sizes[0], index, shared.request.operator_name, shared.calls);
    request.description = description;
    int64_t number;
    if (request.view.sizes[0] && ss_watch_add(&request, &number, NULL) == SS_OK &&
        !ss_vec_push(&shared.watches, number))
        ss_watch_remove(number, false);
}

void ss_watch_outputs_operator_end(const void *key)
{
    ss_watch_operator_end(key);
    if (key != running.maker && key != running.ender)
        return;
    block_list outputs = {0};
    pthread_mutex_lock(&shared.lock);
    if (key == running.ender) {
        running.ender = NULL;
        while (shared.watches.count)
            ss_watch_remove(shared.watches.items[--shared.watches.count], false);
    }
    if (key == running.maker) {
        running.maker = NULL;
        find_outputs(&outputs);
        for (size_t i = 0; i < outputs.count; i++)
            if (shared.request.index < 0 || (size_t)shared.request.index == i)
                watch_output(&outputs.items[i], i);
        shared.calls++;
    }
    pthread_mutex_unlock(&shared.lock);
    ss_vec_release(&outputs);
}
