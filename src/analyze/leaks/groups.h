/* groups.h - sorts judged growing sites into groups that have one cause each. */
#ifndef SS_ANALYZE_LEAKS_GROUPS_H
#define SS_ANALYZE_LEAKS_GROUPS_H

#include "analyze/leaks/context.h"
#include "base/pairs.h"

typedef struct ss_groups {
    ss_growing_site *growing_sites;
    ss_pairs index;
    SS_VEC(const ss_growing_site *) members; /* of the latest group, in the growing sites' order */
} ss_groups;

/* Both return false when memory runs out. Release `groups` even then. */
bool ss_groups_start(ss_groups *groups, ss_leak_context *context);
/* Makes a group of the leader and of every growing site that has its cause and no group yet. */
bool ss_groups_gather(ss_groups *groups, const ss_growing_site *leader);
void ss_groups_release(ss_groups *groups);

/* Of the name with which a holder's chain starts: "Trainer.history['preds']". */
int ss_chain_name_length(const char *chain);

#endif
