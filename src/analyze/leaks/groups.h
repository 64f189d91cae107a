/* groups.h - sorts judged suspects into groups that have one cause each. */
#ifndef SS_ANALYZE_LEAKS_GROUPS_H
#define SS_ANALYZE_LEAKS_GROUPS_H

#include "analyze/leaks/inquiry.h"
#include "base/pairs.h"

typedef struct ss_groups {
    ss_suspect *suspects;
    ss_pairs index;
    SS_VEC(const ss_suspect *) members; /* of the latest group, in the suspects' order */
} ss_groups;

/* Both return false when memory runs out. Release `groups` even then. */
bool ss_groups_start(ss_groups *groups, ss_inquiry *inquiry);
/* Makes a group of the leader and of every suspect that has its cause and no group yet. */
bool ss_groups_gather(ss_groups *groups, const ss_suspect *leader);
void ss_groups_release(ss_groups *groups);

/* Of the name with which a holder's chain starts: "Trainer.history['preds']". */
int ss_chain_name_length(const char *chain);

#endif
