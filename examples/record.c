/* Records a plain C program. docs/reference/recording.md shows how to build it. */
#include <stepscope/record.h>

#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 50, VALUES = 65536 };

static double work(double *values)
{
    uint64_t range = ss_range_begin("fill");
    for (int i = 0; i < VALUES; i++)
        values[i] = 1.0 / (i + 1);
    ss_range_end(range);

    range = ss_range_begin("sum");
    double sum = 0;
    for (int i = 0; i < VALUES; i++)
        sum += values[i];
    ss_range_end(range);
    return sum;
}

int main(void)
{
    ss_error error;
    if (ss_start(NULL, &error) != SS_OK)
        fprintf(stderr, "not recording: %s\n", error.message); /* the other calls then do nothing */

    static double *history[STEPS]; /* grows at every step, which `stepscope leaks` will point out */
    double total = 0;
    for (int step = 0; step < STEPS; step++) {
        history[step] = malloc(VALUES * sizeof(double));
        if (!history[step])
            return 1;
        ss_memory_allocated(history[step], VALUES * sizeof(double));
        total += work(history[step]);
        if (step == STEPS / 2)
            ss_mark("halfway");
        ss_next_step();
    }
    printf("total %f\n", total);
    ss_stop(NULL);
    return 0;
}
