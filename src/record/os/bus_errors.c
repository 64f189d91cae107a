#include "record/os/bus_errors.h"

#include "base/error.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct mapping {
    char *_Atomic start;
    size_t size;
    atomic_bool lost_pages;
} mapping;

static mapping mappings[3]; /* a recording has a tail and two logs */
static struct sigaction replaced[4];
static size_t page_size;

static mapping *find(const void *start)
{
    for (size_t i = 0; i < SS_COUNT(mappings); i++)
        if (mappings[i].start == start)
            return &mappings[i];
    return NULL;
}

static bool replace_page(const void *address)
{
    for (mapping *each = mappings; each < mappings + SS_COUNT(mappings); each++) {
        char *start = each->start;
        size_t offset = (uintptr_t)address - (uintptr_t)start;
        if (start && offset < each->size) {
            each->lost_pages = true;
            return mmap(start + offset / page_size * page_size, page_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
        }
    }
    return false;
}

/* Once the job's action is back, a fault happens again by itself. A signal that was sent has to be sent again. */
static void handle(const siginfo_t *info, const struct sigaction *action)
{
    int saved = errno;
    bool is_fault = info->si_code > 0 && info->si_code != BUS_MCEERR_AO;
    if (!is_fault || !replace_page(info->si_addr)) {
        sigaction(SIGBUS, action, NULL);
        if (!is_fault)
            (void)raise(SIGBUS);
    }
    errno = saved;
}

/* Each replaced action has a handler of its own. An action may pass the signal back to the handler that it replaced,
 * and one shared handler would then pass it round for ever. */
#define HANDLER(index)                                                     \
    static void handler##index(int number, siginfo_t *info, void *context) \
    {                                                                      \
        (void)number;                                                      \
        (void)context;                                                     \
        handle(info, &replaced[index]);                                    \
    }
HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)

void ss_renew_bus_handler(void)
{
    static void (*const handlers[SS_COUNT(replaced)])(int, siginfo_t *, void *) = {handler0, handler1, handler2,
                                                                                   handler3};
    static size_t used;
    struct sigaction present;
    sigaction(SIGBUS, NULL, &present);
    size_t slot = used;
    for (size_t i = 0; i < used; i++) {
        if (present.sa_sigaction == handlers[i])
            return;
        slot = present.sa_sigaction == replaced[i].sa_sigaction ? i : slot;
    }
    if (slot == SS_COUNT(handlers))
        return;
    used += slot == used;
    replaced[slot] = present;
    struct sigaction ours = {.sa_sigaction = handlers[slot], .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigaction(SIGBUS, &ours, &replaced[slot]);
}

void ss_guard_mapping(void *start, size_t size)
{
    mapping *vacant = find(NULL);
    if (!vacant)
        return;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    vacant->size = size;
    vacant->lost_pages = false;
    vacant->start = start;
    ss_renew_bus_handler();
}

void ss_unguard_mapping(const void *start)
{
    mapping *found = find(start);
    if (found)
        found->start = NULL;
}

bool ss_mapping_lost_pages(const void *start)
{
    const mapping *found = find(start);
    return found && found->lost_pages;
}
