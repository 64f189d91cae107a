/* events.h - the events of a Chrome trace, one at a time, with the args that a reader asks for.
 *
 *     static const ss_chrome_arg wanted[] = {[STREAM] = {"stream", SS_CHROME_INTEGER}, ...};
 *     ss_chrome_parser *parser = ss_chrome_parser_create(lexer, wanted, SS_COUNT(wanted));
 *     if (ss_lex_enter(lexer, '['))
 *         while ((event = ss_chrome_next(parser))) ...
 *
 * An event that is cut off or damaged is never returned; the lexer keeps count, and reading goes on after damage. */
#ifndef SS_READ_CHROME_EVENTS_H
#define SS_READ_CHROME_EVENTS_H

#include "read/json/lexer.h"

enum { SS_CHROME_MAX_ARGS = 48 };

typedef enum ss_chrome_type {
    SS_CHROME_INTEGER, /* `number` */
    SS_CHROME_MICROS,  /* `number`, in nanoseconds */
    SS_CHROME_TEXT,    /* `text` */
    SS_CHROME_RAW,     /* `text`: any value, as it is written */
    SS_CHROME_ID       /* `number` for a number, quoted or not; else `text`, which is then not NULL */
} ss_chrome_type;

typedef struct ss_chrome_arg {
    const char *key;
    ss_chrome_type type;
    const char *other_key; /* another era's spelling; may be NULL */
} ss_chrome_arg;

/* An event's own fields. Arg N of the reader's list is field SS_CHROME_ARGS + N. */
typedef enum ss_chrome_field {
    SS_CHROME_PHASE,
    SS_CHROME_CATEGORY,
    SS_CHROME_NAME,
    SS_CHROME_PID,
    SS_CHROME_TID,
    SS_CHROME_TIME,
    SS_CHROME_DURATION,
    SS_CHROME_FLOW_ID,
    SS_CHROME_ARGS
} ss_chrome_field;

typedef struct ss_chrome_value {
    int64_t number;
    ss_span text; /* not NUL-terminated */
} ss_chrome_value;

typedef struct ss_chrome_event {
    uint64_t present; /* a bit per field; a value of the wrong type counts as absent */
    ss_chrome_value values[SS_CHROME_ARGS + SS_CHROME_MAX_ARGS + 1]; /* the last is for what nobody wants */
} ss_chrome_event;

typedef struct ss_chrome_parser ss_chrome_parser;

/* Borrows the lexer. NULL when memory runs out. */
ss_chrome_parser *ss_chrome_parser_create(ss_lexer *lexer, const ss_chrome_arg *args, size_t arg_count);
/* Accepts NULL. */
void ss_chrome_parser_destroy(ss_chrome_parser *parser);
/* From now on a flow event ("ph" s or f) may come with nothing but its phase, which is much faster. */
void ss_chrome_pass_over_flows(ss_chrome_parser *parser);
/* From now on an event of this category may come without its args. `category` is borrowed. */
void ss_chrome_pass_over_args(ss_chrome_parser *parser, const char *category);
/* The next event of the array that the lexer has entered. Valid until the next call; NULL after the last. */
const ss_chrome_event *ss_chrome_next(ss_chrome_parser *parser);

static inline bool ss_chrome_has(const ss_chrome_event *event, unsigned field)
{
    return event->present >> field & 1;
}

static inline int64_t ss_chrome_number(const ss_chrome_event *event, unsigned field, int64_t otherwise)
{
    return ss_chrome_has(event, field) ? event->values[field].number : otherwise;
}

/* Empty when absent. */
static inline ss_span ss_chrome_text(const ss_chrome_event *event, unsigned field)
{
    return ss_chrome_has(event, field) && event->values[field].text.text ? event->values[field].text : (ss_span){"", 0};
}

/* 0 when absent. */
static inline char ss_chrome_phase(const ss_chrome_event *event)
{
    ss_span phase = ss_chrome_text(event, SS_CHROME_PHASE);
    return phase.length == 1 ? *phase.text : (char)0;
}

#endif
