/* wording.h - a growth in words, the same in `stepscope leaks` and in the summary. Each call appends to `out`. */
#ifndef SS_ANALYZE_LEAKS_WORDING_H
#define SS_ANALYZE_LEAKS_WORDING_H

#include "analyze/leaks/growth.h"
#include "base/buffer.h"

/* "3.81 MiB per step on cuda:0; memory runs out in about 19,000 steps" */
void ss_growth_headline(const ss_growth *growth, ss_buffer *out);
/* "train.py:88   Net.head   float32[1000, 1000]", or nothing when it has no lines. */
void ss_growth_origin(const ss_growth *growth, ss_buffer *out);
/* "train.py:88", the file without its folders. */
void ss_growth_place(const ss_growth *growth, const ss_growth_line *line, ss_buffer *out);

#endif
