/* standing.h - whether a folder is a capture and nothing else, and whether anything may still write to it. */
#ifndef SS_READ_CAPTURE_STANDING_H
#define SS_READ_CAPTURE_STANDING_H

#include "base/error.h"

/* A capture's standing is the highest among its processes and runs. */
typedef enum ss_capture_standing {
    SS_CAPTURE_EMPTY,
    SS_CAPTURE_FINISHED,
    SS_CAPTURE_ELSEWHERE_ENDED, /* left open on another host, but its run or its loader's parent has ended */
    SS_CAPTURE_ELSEWHERE,       /* left open where we cannot look */
    SS_CAPTURE_RUNNING,
    SS_CAPTURE_NOT_ONLY_OURS /* no capture, a link to one, or one in which somebody has put other files */
} ss_capture_standing;

ss_capture_standing ss_capture_inspect(const char *folder);
/* Removes a folder that holds only our files. A foreign file that has appeared since is kept. The message names the
 * path. */
ss_status ss_capture_remove(const char *folder, ss_error *err);

typedef enum ss_run_records { SS_RECORDS_NONE, SS_RECORDS_CLOSED, SS_RECORDS_OPEN } ss_run_records;

/* What the run's processes have left in the capture. Open, if any one is. */
ss_run_records ss_records_of_run(const char *folder, const char *run);

#endif
