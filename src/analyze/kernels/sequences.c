/* Operators that launch the same run of kernels again and again: the candidates for fusion. */
#include "analyze/kernels/kernels.h"

#include "base/wrapping.h"

enum { SHORTEST_SEQUENCE = 3 };

typedef struct member {
    ss_time launched;
    int32_t owner, work;
} member;

typedef SS_VEC(member) member_list;
typedef SS_VEC(ss_name) name_list;

static int compare_members(const void *left, const void *right)
{
    const member *a = left;
    const member *b = right;
    if (a->owner != b->owner)
        return SS_COMPARE(a->owner, b->owner);
    return a->launched != b->launched ? SS_COMPARE(a->launched, b->launched) : SS_COMPARE(a->work, b->work);
}

/* `names` is the operator's and then its kernels'. */
static ss_sequence *find_sequence(ss_kernels *kernels, ss_names *index, const name_list *names)
{
    size_t size = names->count * sizeof *names->items;
    size_t number = ss_names_intern(index, (const char *)names->items, size);
    if (number > kernels->sequences.count) {
        ss_name *copy = ss_arena_alloc(&kernels->arena, size);
        if (!copy)
            return NULL;
        memcpy(copy, names->items, size);
        if (!ss_vec_push(&kernels->sequences, (ss_sequence){copy[0], copy + 1, names->count - 1}))
            return NULL;
    }
    return number ? &kernels->sequences.items[number - 1] : NULL;
}

static bool add_call(const ss_device_activity *activity, const member *members, size_t count, ss_names *index,
                     ss_kernels *kernels)
{
    const ss_host_call *owner = &activity->owners.items[members->owner];
    name_list names = {0};
    bool fine = ss_vec_push(&names, owner->name);
    ss_time device_time = 0;
    for (size_t i = 0; fine && i < count; i++) {
        const ss_work *work = &activity->work.items[members[i].work];
        device_time = ss_wrapping_add(device_time, work->end - work->begin);
        fine = ss_vec_push(&names, work->name);
    }
    ss_sequence *sequence = fine ? find_sequence(kernels, index, &names) : NULL;
    if (sequence) {
        sequence->count++;
        sequence->device_time = ss_wrapping_add(sequence->device_time, device_time);
        sequence->host_time = ss_wrapping_add(sequence->host_time, owner->end - owner->begin);
    }
    ss_vec_release(&names);
    return sequence;
}

/* NULL for work that is in no sequence. */
static const ss_launch *owned_launch(const ss_device_activity *activity, const ss_work *work)
{
    const ss_launch *launch = ss_work_launch(activity, work);
    return work->chosen && launch && launch->owner != SS_NO_INDEX ? launch : NULL;
}

/* Most operators launch too little to count, and are left out before the sorting. */
static bool gather_members(const ss_device_activity *activity, member_list *members)
{
    uint8_t *lengths = calloc(activity->owners.count + 1, sizeof *lengths);
    bool fine = lengths;
    for (size_t i = 0; fine && i < activity->work.count; i++) {
        const ss_launch *launch = owned_launch(activity, &activity->work.items[i]);
        if (launch && lengths[launch->owner] < SHORTEST_SEQUENCE)
            lengths[launch->owner]++;
    }
    for (size_t i = 0; fine && i < activity->work.count; i++) {
        const ss_launch *launch = owned_launch(activity, &activity->work.items[i]);
        if (launch && lengths[launch->owner] == SHORTEST_SEQUENCE)
            fine = ss_vec_push(members, (member){launch->begin, launch->owner, (int32_t)i});
    }
    free(lengths);
    return fine;
}

bool ss_add_sequences(const ss_device_activity *activity, ss_names *index, ss_kernels *kernels)
{
    member_list members = {0};
    bool fine = gather_members(activity, &members);
    ss_vec_sort(&members, compare_members);
    for (size_t first = 0, end = 0; fine && first < members.count; first = end) {
        while (end < members.count && members.items[end].owner == members.items[first].owner)
            end++;
        fine = add_call(activity, &members.items[first], end - first, index, kernels);
    }
    ss_vec_release(&members);
    return fine;
}
