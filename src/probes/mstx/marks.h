/* marks.h - mstx marks and ranges, for the capture and for the other tool. A NULL domain is the default one. */
#ifndef SS_PROBES_MSTX_MARKS_H
#define SS_PROBES_MSTX_MARKS_H

#include <stdint.h>

void ss_mstx_mark(void *domain, const char *message, void *stream);
uint64_t ss_mstx_begin_range(void *domain, const char *message, void *stream);
void ss_mstx_end_range(void *domain, uint64_t id);

#endif
