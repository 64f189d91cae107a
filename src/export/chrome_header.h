/* chrome_header.h - the members of a Chrome trace other than its events. */
#ifndef SS_EXPORT_CHROME_HEADER_H
#define SS_EXPORT_CHROME_HEADER_H

#include "export/export.h"

/* The time that `ts` counts from. */
ss_time ss_chrome_base_time(const ss_export *job);
/* Opens the object and writes what precedes the events, each member followed by a comma. */
void ss_chrome_put_header(ss_buffer *out, const ss_export *job);
/* The last member, which says whether the record is whole, and the closing brace. */
void ss_chrome_put_footer(ss_buffer *out, const ss_export *job);
/* Whether a user's metadata can be pasted in as a value: strict JSON in valid UTF-8, nested at most 64 deep. */
bool ss_is_json(const char *text);

#endif
