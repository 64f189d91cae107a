/* reading.h - what the parts of trimming.h share: finding a container in source, and the numbers near it. */
#ifndef SS_PROBES_PYTHON_HOLDERS_READING_H
#define SS_PROBES_PYTHON_HOLDERS_READING_H

#include "probes/python/holders/chain.h"
#include "probes/python/holders/source.h"

enum { SS_LONGEST_NAME = 64 };

typedef struct ss_reading {
    const ss_chain *chain;
    const char *name;       /* of the container, or of the one that it is nested in */
    const char *subscripts; /* that lead from the name to the container: "['loss'][0]" */
    bool is_attribute;
    PyObject *globals; /* of the code that is being read */
    bool in_method;    /* where "self" is the container's owner */
    ss_source_file source;
    /* When the code is that of a function to which the container is passed. */
    const struct ss_reading *caller;
    PyObject *function, *parameters;
    const char *arguments; /* the text after the call's bracket */
} ss_reading;

/* Where a line names the container, with any "self." or "trainer." before it and its subscripts after it. */
typedef struct ss_mention {
    const char *line, *start, *end;
} ss_mention;

/* reading.c. Start with `end` at the line's beginning. */
bool ss_next_mention(const ss_reading *self, ss_mention *it);
bool ss_comes_after(ss_mention it, const char *text);
bool ss_is_assigned(const ss_reading *self, ss_mention it);
bool ss_loses_items(const ss_reading *self, ss_mention it);
/* Copies the name at *text, and moves past it and a dot that follows. */
const char *ss_take_name(const char **text, char name[SS_LONGEST_NAME]);
/* The argument after this one in a call; NULL after the last. */
const char *ss_next_argument(const char *text);
/* Borrowed, or NULL. Either place to look may be NULL. */
PyObject *ss_find_attribute(PyObject *attributes, const PyTypeObject *type, const char *name);
/* The value of the expression that the text begins with; NaN when only running it would tell. */
double ss_read_number(const ss_reading *self, const char *text);
/* The same as a length, or SS_COMPUTED_LIMIT. 0 when it states none, as in "[:]", or none that can be reached. */
int64_t ss_read_length(const ss_reading *self, const char *text);

/* guards.c: the length at which the `if`, `while` or `for` on this line stops the container from growing, or 0. */
int64_t ss_guarded_length(const ss_reading *self, size_t line);

/* temporaries.c: within these lines, writes out each variable that was computed from the container. */
void ss_inline_temporaries(ss_reading *self, size_t line, size_t end);

#endif
