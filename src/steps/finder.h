/* finder.h - groups a run's slices into training steps and evaluation batches, as docs/reference/steps.md says. */
#ifndef SS_STEPS_FINDER_H
#define SS_STEPS_FINDER_H

#include "base/error.h"
#include "steps/slice.h"

#include <stddef.h>

typedef enum ss_step_basis { SS_BASIS_NONE, SS_BASIS_BACKWARD, SS_BASIS_UPDATE, SS_BASIS_EXPLICIT } ss_step_basis;

typedef enum ss_slice_role { SS_IN_NO_STEP, SS_IN_STEP, SS_IN_EVALUATION } ss_slice_role;

typedef struct ss_placement {
    uint8_t role;
    bool closes; /* the last slice of its step or batch */
} ss_placement;

/* Fills one placement for each slice. *basis says what marked the ends of steps. */
ss_status ss_place_slices(const ss_slice *slices, size_t count, ss_placement *placements, ss_step_basis *basis,
                          ss_error *err);

#endif
