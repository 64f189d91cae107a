/* conclusion.h - what can be said of a run as a whole, once its growth has been judged. */
#ifndef SS_ANALYZE_LEAKS_CONCLUSION_H
#define SS_ANALYZE_LEAKS_CONCLUSION_H

#include "analyze/leaks/growth.h"

/* Fills in `missing` and `headline`, and completes `doubts`. */
ss_status ss_leaks_conclude(const ss_trace *trace, ss_leaks *leaks, ss_error *err);

#endif
