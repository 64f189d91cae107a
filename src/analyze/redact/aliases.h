/* aliases.h - what stands for the text that goes: host1, user, label2, key3.
 *
 * All processes of the traces that are redacted together share one table, so the same text has the same alias in each.
 * Once the hosts and users are added, any thread may use it. Results are appended to `out`, whose `failed` says that
 * memory ran out. */
#ifndef SS_ANALYZE_REDACT_ALIASES_H
#define SS_ANALYZE_REDACT_ALIASES_H

#include "base/buffer.h"
#include "base/words.h"
#include "model/trace.h"

#include <pthread.h>

typedef enum ss_alias_kind { SS_ALIAS_HOST, SS_ALIAS_LABEL, SS_ALIAS_KEY, SS_ALIAS_KIND_COUNT } ss_alias_kind;

typedef struct ss_aliases {
    pthread_mutex_t lock;
    ss_names texts[SS_ALIAS_KIND_COUNT]; /* an alias has its text's id as its number */
    ss_names private_names;              /* of hosts and users, in one spelling */
    SS_VEC(ss_name) hosts;               /* for each of those, the host's number; 0 for a user */
    size_t longest_name;
    size_t holders;
} ss_aliases;

/* The caller is its first holder. NULL when memory runs out. */
ss_aliases *ss_aliases_create(void);
ss_aliases *ss_aliases_hold(ss_aliases *aliases);
void ss_aliases_release(ss_aliases *aliases);
/* Adds the trace's hosts, whoever runs this program, and the owners of the home folders that the trace names. False
 * when memory runs out. */
bool ss_aliases_learn(ss_aliases *aliases, const ss_trace *trace);

void ss_append_alias(ss_aliases *aliases, ss_alias_kind kind, ss_word text, ss_buffer *out);
/* For text that may stay, but for the hosts and users that it names. */
void ss_append_without_names(const ss_aliases *aliases, ss_word text, ss_buffer *out);

#endif
