/* watch_outputs.h - watches what a named operator makes: the host blocks that it allocated and that outlive it. */
#ifndef SS_RECORD_EVENTS_WATCH_OUTPUTS_H
#define SS_RECORD_EVENTS_WATCH_OUTPUTS_H

#include "record/events/watch.h"

enum { SS_LONGEST_WATCHED_NAME = 128 };

typedef struct ss_outputs_request {
    char operator_name[SS_LONGEST_WATCHED_NAME];
    char until[SS_LONGEST_WATCHED_NAME]; /* the operator whose end also ends the watches; empty for none */
    char dtype[SS_LONGEST_WATCHED_NAME];
    int64_t index;         /* of the one output that is wanted, in order of allocation; negative for all */
    int64_t calls;         /* how many of them to follow */
    ss_watch_request each; /* its view's items, limit and saves_contents */
} ss_outputs_request;

/* Replaces an earlier request. It lasts until ss_watch_stop_all(). */
SS_API void ss_watch_outputs(const ss_outputs_request *request);

/* These call ss_watch_operator_begin() and ss_watch_operator_end(), and then look for the named operators. */
void ss_watch_outputs_operator_begin(const ss_operator_fact *fact);
void ss_watch_outputs_operator_end(const void *key);

#endif
