/* waste.h - memory that is held while nothing uses it, and how much of the peak each fix would save. */
#ifndef SS_ANALYZE_MEMORY_WASTE_H
#define SS_ANALYZE_MEMORY_WASTE_H

#include "analyze/memory/waits.h"

typedef struct ss_device_waste {
    const ss_process *process;
    ss_device device;
    int64_t peak_bytes;
    int64_t saves_together; /* if every early allocation and late release is fixed */
    SS_VEC(ss_waste) fixes; /* those that save something, most first */
    bool has_compiled_code; /* across which nothing is judged */
} ss_device_waste;

typedef SS_VEC(ss_device_waste) ss_wastes;

/* `steps` chooses whose peak is to be lowered. Fails with SS_ERR_NO_DATA unless the record says which tensors each
 * operator got. Always release `out`. A block is idle when more than `idle_operators` run between two of its uses;
 * SS_UNKNOWN judges by the length of a step. */
ss_status ss_waste_analyze(ss_trace *trace, ss_step_range steps, int64_t idle_operators, ss_wastes *out, ss_error *err);
void ss_wastes_release(ss_wastes *wastes);

const char *ss_waste_kind_name(ss_waste_kind kind);

#endif
