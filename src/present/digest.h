/* digest.h - reduces a node's ranks to one small file (model/stored_digest.h). */
#ifndef SS_PRESENT_DIGEST_H
#define SS_PRESENT_DIGEST_H

#include "model/trace.h"

ss_status ss_export_digest(ss_trace *trace, const char *path, ss_error *err);

#endif
