/* What a test can see and set of other_mstx_tool.c, through its symbol `other_tool`. */
#ifndef SS_TESTS_OTHER_MSTX_TOOL_H
#define SS_TESTS_OTHER_MSTX_TOOL_H

#include <stdbool.h>
#include <stdint.h>

enum { OTHER_TOOL_ID = 0x1000 };

typedef struct other_tool_state {
    bool is_collecting;
    uint64_t latest_id, sum_of_ended;
    char calls[512];
} other_tool_state;

#endif
