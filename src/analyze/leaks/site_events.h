/* site_events.h - two things that the leak analysis needs of a site, and that only the events show.
 *
 * They are gathered for every site, so the pass can be shared before any site is known to grow. Stacks are without
 * their labels. */
#ifndef SS_ANALYZE_LEAKS_SITE_EVENTS_H
#define SS_ANALYZE_LEAKS_SITE_EVENTS_H

#include "analyze/leaks/series.h"
#include "model/scan.h"

enum { SS_LONGEST_RUN_WITH_ENDING = 1000 }; /* in steps */

/* A zeroed one is empty. */
typedef struct ss_site_events {
    SS_VEC(struct ss_concatenation) concatenations;
    SS_VEC(struct ss_site_ending) endings;
    bool is_whole; /* no time limited the pass */
} ss_site_events;

/* Reads no event after `until`. Release *out whatever the scan's status. */
void ss_site_events_subscribe(ss_event_scan *scan, const ss_step *steps, size_t count, ss_time until,
                              ss_site_events *out);
void ss_site_events_release(ss_site_events *events);

/* Whether concatenation made a block of the stack while an older one was alive. That block must be the first of at
 * least this size, or with `or_later` any such block. */
bool ss_site_events_concatenated(const ss_site_events *events, ss_stack stack, int64_t bytes, bool or_later);
/* What the site held at the program's last allocation, if that came after the last step; otherwise zero. The step log
 * cannot tell, because what main() kept is gone when the log closes. */
ss_live_total ss_site_events_ending(const ss_site_events *events, ss_stack stack, ss_device device);

#endif
