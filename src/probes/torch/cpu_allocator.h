/* cpu_allocator.h - records what PyTorch's CPU allocator hands out and takes back, on every thread.
 *
 * The allocator's calls are redirected (got.h) and passed on. So this needs no C++ compiler, and torch.profiler keeps
 * working. */
#ifndef SS_PROBES_TORCH_CPU_ALLOCATOR_H
#define SS_PROBES_TORCH_CPU_ALLOCATOR_H

#include "base/error.h"

/* Once PyTorch is loaded. The probe stays for the life of the process, and only passes calls on between recordings. */
SS_API ss_status ss_probe_cpu_allocator(ss_error *err);

#endif
