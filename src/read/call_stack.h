/* call_stack.h - Python frames that a tool wrote as text: `file(line): function`. */
#ifndef SS_READ_CALL_STACK_H
#define SS_READ_CALL_STACK_H

#include "model/process.h"
#include "read/json/lexer.h"
#include "read/lookup.h"

/* Fills in all but the frame's parent. False for any other text. */
bool ss_call_frame_parse(ss_process *process, ss_span text, ss_frame *frame);
/* Frames come innermost first, between semicolons or line ends. Other text is passed over. `known` holds the
 * stacks of this process that were parsed before. */
ss_stack ss_call_stack_parse(ss_process *process, ss_memo *known, ss_span frames);

#endif
