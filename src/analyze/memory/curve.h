/* curve.h - one device's memory over time, in few enough points to draw.
 *
 * The record is cut into stretches, and each is shown by its fullest moment, so no peak is lost. */
#ifndef SS_ANALYZE_MEMORY_CURVE_H
#define SS_ANALYZE_MEMORY_CURVE_H

#include "analyze/memory/memory.h"

enum { SS_CURVE_SHARES = 12 };

/* A source line and an owner. */
typedef struct ss_curve_site {
    ss_name file; /* 0 for blocks with no stack */
    uint32_t line;
    ss_owner owner;
} ss_curve_site;

typedef struct ss_curve_share {
    size_t site;
    int64_t bytes, blocks;
} ss_curve_share;

typedef struct ss_curve_point {
    ss_time begin; /* of the stretch, which lasts until the next one's */
    ss_time time;  /* of its fullest moment */
    int64_t bytes, lowest;
    int64_t reserved; /* the most in the stretch, or SS_UNKNOWN */
    ss_by_owner owners;
    ss_curve_share shares[SS_CURVE_SHARES]; /* the sites that held most, largest first; unused ones have no bytes */
    bool is_gap;                            /* nothing is known about the stretch */
} ss_curve_point;

typedef struct ss_curve {
    const ss_device_memory *memory;
    SS_VEC(ss_curve_point) points;
    SS_VEC(ss_curve_site) sites;
    SS_VEC(int64_t) at_peak; /* by stack, the bytes allocated at it or below it; stack 0 has them all */
} ss_curve;

/* Of at most 16 devices: those that ran out, then accelerators, and the fullest of them first. */
typedef SS_VEC(ss_curve) ss_curves;

/* Chooses the devices, once their moments are known. False when memory runs out. */
bool ss_curves_choose(const ss_memory *memory, ss_curves *out);
/* Traces those of the scan's process. The scan must have the owners. */
void ss_curves_subscribe(ss_event_scan *scan, ss_curves *curves);
void ss_curves_release(ss_curves *curves);

#endif
