/* pace.h - the accelerator's part of `stepscope steps`. */
#ifndef SS_PRESENT_STEPS_PACE_H
#define SS_PRESENT_STEPS_PACE_H

#include "analyze/device/pace.h"
#include "base/json.h"

void ss_write_pace(ss_json *json, const ss_process *process, const ss_pace *pace);
void ss_print_pace(FILE *out, const ss_process *process, const ss_pace *pace, size_t top);

#endif
