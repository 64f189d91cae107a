#include "analyze/time/own_pauses.h"

#include <math.h>

/* A pause is felt when it shows as a hitch, or in the throughput that the job measures for itself. */
enum { HITCH_NS = 100000000, LEAST_FELT_NS = 25000000 };
static const double felt_share = 0.01;

ss_own_pauses ss_own_pauses_of(const ss_process *process)
{
    if (!ss_process_is_capture(process) || !ss_process_main_steps(process)->count)
        return (ss_own_pauses){SS_UNKNOWN, SS_UNKNOWN};
    const ss_steps *const series[] = {&process->steps, &process->evaluations};
    double paused = 0;
    double worked = 0;
    ss_time longest = 0;
    for (size_t i = 0; i < SS_COUNT(series); i++) {
        SS_VEC_EACH (const ss_step, step, series[i]) {
            paused += (double)step->own_pause;
            worked += (double)step->duration;
            longest = SS_MAX(longest, step->own_pause);
        }
    }
    bool were_felt = longest >= HITCH_NS || (paused >= LEAST_FELT_NS && paused >= felt_share * worked);
    return (ss_own_pauses){llround(paused), longest, were_felt};
}
