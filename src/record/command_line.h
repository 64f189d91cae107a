/* command_line.h - the property that says how this process was started. */
#ifndef SS_RECORD_COMMAND_LINE_H
#define SS_RECORD_COMMAND_LINE_H

#include "record/definitions.h"

void ss_define_command_line(ss_session *session);

#endif
