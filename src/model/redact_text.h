/* redact_text.h - takes folders, user names and host names out of one piece of text. */
#ifndef SS_MODEL_REDACT_TEXT_H
#define SS_MODEL_REDACT_TEXT_H

#include "base/buffer.h"
#include "model/process.h"

typedef struct ss_redactor {
    const ss_process *process; /* says which files are the user's */
    ss_names hosts;            /* the host with id N becomes "hostN" */
    ss_names users;            /* each becomes "user" */
    ss_buffer path, stripped, result;
} ss_redactor;

void ss_redactor_add_user(ss_redactor *redactor, const char *name, size_t length);
/* Adds those whose home folders the text names. */
void ss_redactor_learn_users(ss_redactor *redactor, const char *text);

/* Each result is in `result`, whose `failed` is sticky, until the next call. */

/* A file of the user's keeps its name alone. A library's keeps its path inside the library, and stays a library's. */
const char *ss_redact_file(ss_redactor *redactor, const char *file);
/* Treats as files the absolute paths in the text, and the file of a frame such as "src/train.py(12): main". */
const char *ss_redact_text(ss_redactor *redactor, const char *text, size_t length);
void ss_redactor_release(ss_redactor *redactor);

#endif
