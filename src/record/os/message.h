/* message.h - what the recorder has to say from inside the job. */
#ifndef SS_RECORD_OS_MESSAGE_H
#define SS_RECORD_OS_MESSAGE_H

#include "base/error.h"

/* Prints to the job's standard error, unless the job has closed that. */
SS_PRINTF(1) void ss_say(const char *format, ...);

#endif
