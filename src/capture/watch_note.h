/* watch_note.h - the notes in the step log that follow a watched tensor.
 *
 * A note's value is the watch's number. Its stack ends in a native frame for each operator that was open. */
#ifndef SS_CAPTURE_WATCH_NOTE_H
#define SS_CAPTURE_WATCH_NOTE_H

#include "base/buffer.h"

#define SS_NOTE_WATCH "watch"
/* The reader sets this property to the present path of the process's folder. */
#define SS_PROPERTY_CAPTURE_FOLDER "capture_folder"
/* Inside a process's folder. It takes the watch's number and the change's, which is 0 for the start. */
#define SS_WATCH_FOLDER "watch"
#define SS_WATCH_FILE SS_WATCH_FOLDER "/%" PRId64 "-%" PRId64 ".bin"

/* Stored in captures: add at the end. */
typedef enum ss_watch_event {
    SS_WATCH_BEGUN,
    SS_WATCH_CHANGED,
    SS_WATCH_REMOVED,
    SS_WATCH_FREED,
    SS_WATCH_STOPPED, /* with the recording */
    SS_WATCH_EVENT_COUNT
} ss_watch_event;

enum {
    SS_WATCH_BY_OPERATOR = 1,
    SS_WATCH_CONCURRENT = 2, /* another thread's operator, or a collective, was running too */
    SS_WATCH_SAVED = 4,      /* the contents are in a file */
    SS_WATCH_NEW_NAN = 8,    /* there was none before */
    SS_WATCH_NEW_INF = 16
};

typedef struct ss_watch_note {
    int64_t event, flags;
    int64_t changes; /* so far, this one included */
    uint64_t checksum;
    int64_t nans, infinities; /* negative unless it holds floating-point numbers */
    int64_t first_bad;        /* the first such element, counted row by row; negative for none */
    const char *description;  /* when begun: "float32[4,16] name", with a space only before the name */
} ss_watch_note;

void ss_watch_note_encode(const ss_watch_note *note, ss_buffer *out);
/* The description is borrowed from `text`. False for a damaged note. */
bool ss_watch_note_decode(const char *text, ss_watch_note *out);

#endif
