/* made_ranks.h - the digests of a job, written by hand. */
#ifndef SS_TESTS_MADE_RANKS_H
#define SS_TESTS_MADE_RANKS_H

#include "made_facts.h"

/* Valid until the next rank is added. */
static inline ss_digest *made_digest(void)
{
    ss_ranks *ranks = &made.results.ranks;
    int rank = (int)ranks->list.count;
    CHECK(ss_vec_add(&ranks->list));
    ss_digest *digest = &ss_vec_last(&ranks->list)->digest;
    digest->timing.process = rank ? made_process(made.results.trace, rank, 0) : made.process;
    return digest;
}

#endif
