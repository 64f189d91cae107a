#include "record/events/native_stack.h"

#include "base/file.h"
#include "record/thread/writer.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

enum { MAX_OWN_FRAMES = 16 };

void ss_record_native_depth(unsigned depth)
{
    void *frame;
    backtrace(&frame, 1); /* the first call loads the unwinder, which should not happen inside an allocator */
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    atomic_store(&writer->recording->native_depth, SS_MIN(depth, (unsigned)SS_MAX_NATIVE_DEPTH));
    ss_writer_leave(writer);
}

/* Returns two name ids in one number: the library's, and that of the symbol and offset. Returns 0 for our own code. */
static uint64_t describe(ss_definitions *definitions, const char *address)
{
    static const char anchor;
    Dl_info own;
    Dl_info found;
    if (!dladdr(address, &found) || !dladdr(&anchor, &own) || found.dli_fbase == own.dli_fbase ||
        ss_starts_with(ss_path_base(found.dli_fname), "adapter-"))
        return 0;
    const char *start = found.dli_sname ? found.dli_saddr : found.dli_fbase;
    char place[1024];
    snprintf(place, sizeof place, "%.990s+0x%tx", found.dli_sname ? found.dli_sname : "", address - start);
    return (uint64_t)ss_define_name(definitions, found.dli_fname, strlen(found.dli_fname)) << 32 |
           ss_define_name(definitions, place, strlen(place));
}

/* The result is cached, since dladdr() reads a whole symbol table. It also takes the loader's lock, so ours is released
 * first. */
static uint64_t look_up(ss_definitions *definitions, const void *address)
{
    pthread_mutex_lock(&definitions->lock);
    const uint64_t *known = ss_map_get(&definitions->native_places, (uintptr_t)address);
    uint64_t names = known ? *known : 0;
    pthread_mutex_unlock(&definitions->lock);
    if (known)
        return names;
    names = describe(definitions, address);
    pthread_mutex_lock(&definitions->lock);
    uint64_t *slot = ss_map_put(&definitions->native_places, (uintptr_t)address);
    if (slot)
        *slot = names;
    pthread_mutex_unlock(&definitions->lock);
    return names;
}

uint32_t ss_native_stack(ss_definitions *definitions, uint32_t stack, unsigned depth)
{
    void *addresses[SS_MAX_NATIVE_DEPTH + MAX_OWN_FRAMES];
    uint64_t places[SS_MAX_NATIVE_DEPTH];
    int found = backtrace(addresses, (int)depth + MAX_OWN_FRAMES);
    unsigned count = 0;
    for (int i = 0; i < found && count < depth; i++)
        if ((places[count] = look_up(definitions, addresses[i])))
            count++;
    while (count--) {
        ss_frame_definition frame = {stack, SS_FRAME_NATIVE, (ss_name)(places[count] >> 32), (ss_name)places[count]};
        stack = ss_define_frame(definitions, frame);
    }
    return stack;
}
