/* sampler.h - a thread that samples the training thread's stack a hundred times a second. This attributes the time in
 * which no operator runs. It never takes the GIL, and it ends with the recording. */
#ifndef SS_PROBES_PYTHON_SAMPLER_H
#define SS_PROBES_PYTHON_SAMPLER_H

#include <stdbool.h>

/* Needs the GIL. Samples the calling thread from now on. With `in_loop`, its present frames are the training loop's,
 * and time that they spend waiting in a `for` statement counts as data loading. */
void ss_sampler_follow(bool in_loop);
/* No samples are taken between these. They nest, and any thread may call them. */
void ss_sampler_pause(void);
void ss_sampler_resume(void);

#endif
