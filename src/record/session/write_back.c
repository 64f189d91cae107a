#include "record/session/write_back.h"

#include <sys/mman.h>
#include <sys/vfs.h>

#define FIRST_WAIT_NS INT64_C(2000000000)
#define LAST_WAIT_NS (8 * FIRST_WAIT_NS)

/* Lustre, GPFS and Ceph need no help: they fetch a changed page from its writer. */
static bool sends_late(const char *folder)
{
    enum { NFS = 0x6969, FUSE = 0x65735546 };
    const uint32_t cifs = 0xff534d42;
    const uint32_t smb2 = 0xfe534d42;
    struct statfs facts;
    uint32_t type = statfs(folder, &facts) == 0 ? (uint32_t)facts.f_type : 0;
    return type == NFS || type == FUSE || type == cifs || type == smb2;
}

bool ss_write_back_is_due(ss_write_back *state, const char *folder, const ss_log *steps, int64_t now)
{
    if (state->is_local)
        return false;
    uint64_t logged = atomic_load_explicit(&steps->appended, memory_order_relaxed);
    if (logged != state->logged || !state->due_after)
        *state = (ss_write_back){logged, now, FIRST_WAIT_NS};
    if (state->due_after > LAST_WAIT_NS || now - state->idle_since < state->due_after)
        return false;
    state->due_after *= 2;
    state->is_local = !sends_late(folder);
    return !state->is_local;
}

void ss_write_back_log(const ss_log *log)
{
    /* Syncs all the reserved addresses, since another thread may be changing the size. The kernel skips those with no
     * file. */
    (void)msync(log->file.bytes, log->file.limit, MS_SYNC);
}
