/* libstepscope_tls.so: the only thread-local variables that are reached with no call.
 *
 * The loader keeps a little room for such variables, and must fit all the thread-local data of their library into it.
 * PyTorch's libraries can use that room up. So these are in a library of their own, which needs no other and which
 * `stepscope run` loads before PyTorch. */
#include "record/thread/writer.h"

_Thread_local ss_writer *ss_own_writer __attribute__((tls_model("initial-exec")));
SS_API _Thread_local bool ss_skips_callbacks __attribute__((tls_model("initial-exec"))); /* see shortcuts.hpp */

/* The loader reserves the room only when it finds code that uses the variables. */
__attribute__((used)) static bool use(void)
{
    return ss_own_writer && ss_skips_callbacks;
}
