/* json.h - a leak, or other growth, as JSON. */
#ifndef SS_PRESENT_LEAKS_JSON_H
#define SS_PRESENT_LEAKS_JSON_H

#include "analyze/leaks/leaks.h"
#include "base/json.h"

/* Writes the members of the open object. */
void ss_write_growth(ss_json *json, const ss_growth *growth);
void ss_write_growths(ss_json *json, const char *key, const ss_growths *growths);

#endif
