/* common_parts.h - one copy of each text and table that many processes have. See ss_process_share().
 *
 * It lasts until every holder has released it. It takes no lock. */
#ifndef SS_MODEL_COMMON_PARTS_H
#define SS_MODEL_COMMON_PARTS_H

#include <stddef.h>

typedef struct ss_common_parts ss_common_parts;

/* NULL when memory runs out. */
ss_common_parts *ss_common_parts_create(void);
ss_common_parts *ss_common_parts_hold(ss_common_parts *parts);
/* Accepts NULL. */
void ss_common_parts_release(ss_common_parts *parts);

/* These return a copy that equal arguments share, and that must not be changed. NULL when memory runs out. */
const char *ss_common_text(ss_common_parts *parts, const char *text, size_t length);
void *ss_common_table(ss_common_parts *parts, const void *items, size_t bytes);

#endif
