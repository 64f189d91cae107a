#include "base/hash.h"
#include "base/min_heap.h"
#include "base/nesting.h"
#include "check.h"

enum { STACKS = 5, ROUNDS = 20000 };

typedef struct item {
    ss_nested nested;
    uint64_t payload;
} item;

typedef SS_VEC(uint64_t) id_list;

static void check_stack(const ss_nesting *nesting, uint32_t stack, const id_list *expected)
{
    const item *open = ss_nesting_innermost(nesting, stack);
    const item *inner = NULL;
    for (size_t i = expected->count; i-- > 0 && open; inner = open, open = ss_nesting_outer(nesting, open)) {
        CHECK_EQUAL(open->payload, expected->items[i]);
        CHECK(ss_nesting_inner(nesting, open) == inner);
    }
    CHECK(!open);
}

/* Ranges end innermost first, out of turn, and on another stack than their own. */
static void nesting_agrees_with_plain_lists(void)
{
    ss_nesting nesting = {0};
    id_list lists[STACKS] = {0};
    size_t open = 0;
    for (uint64_t id = 0; id < ROUNDS; id++) {
        uint64_t chance = ss_hash_pair(id, 1);
        uint32_t stack = chance % STACKS;
        id_list *list = &lists[stack];
        if (!list->count || (chance >> 8) % 100 < (id < ROUNDS / 2 ? 55 : 45)) {
            item *added = ss_nesting_push(&nesting, stack, id, sizeof *added);
            added->payload = id;
            CHECK(ss_vec_push(list, id));
            open++;
        } else {
            size_t at = chance >> 20 & 1 ? list->count - 1 : (chance >> 24) % list->count;
            uint64_t ending = list->items[at];
            item *found = ss_nesting_find(&nesting, chance >> 21 & 1 ? stack : (stack + 1) % STACKS, ending);
            CHECK_EQUAL(found->payload, ending);
            ss_nesting_remove(&nesting, found);
            CHECK(!ss_nesting_find(&nesting, stack, ending));
            memmove(&list->items[at], &list->items[at + 1], (--list->count - at) * sizeof *list->items);
            open--;
        }
        CHECK_EQUAL(nesting.count, open);
        check_stack(&nesting, stack, list);
    }
    for (size_t i = 0; i < STACKS; i++)
        ss_vec_release(&lists[i]);
    ss_nesting_release(&nesting);
}

static void min_heap_gives_the_least_first(void)
{
    ss_min_heap heap = {0};
    for (uint64_t i = 0; i < ROUNDS; i++)
        CHECK(ss_min_heap_push(&heap, (ss_pair){ss_hash_pair(i, 2) % 100, ROUNDS - i}));
    ss_pair last = ss_min_heap_pop(&heap);
    for (size_t left = ROUNDS - 1; left; left--) {
        ss_pair next = ss_min_heap_pop(&heap);
        CHECK(next.key > last.key || (next.key == last.key && next.value > last.value));
        last = next;
    }
    CHECK_EQUAL(heap.count, 0);
    ss_vec_release(&heap);
}

int main(void)
{
    nesting_agrees_with_plain_lists();
    min_heap_gives_the_least_first();
    return 0;
}
