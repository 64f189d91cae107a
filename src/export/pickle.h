/* pickle.h - plain data as a Python pickle. It keeps to protocol 4 and to the opcodes that the unpickler of PyTorch's
 * memory viewer knows. */
#ifndef SS_EXPORT_PICKLE_H
#define SS_EXPORT_PICKLE_H

#include "base/buffer.h"
#include "base/map.h"

enum {
    SS_PICKLE_MARK = '(',
    SS_PICKLE_STOP = '.',
    SS_PICKLE_LIST = ']',
    SS_PICKLE_APPEND = 'a',
    SS_PICKLE_DICT = '}',
    SS_PICKLE_SET_MARKED = 'u',
    SS_PICKLE_PAIR = 0x86,
    SS_PICKLE_TRUE = 0x88,
    SS_PICKLE_FALSE = 0x89
};

typedef struct ss_pickle {
    ss_buffer *out;
    ss_map memos; /* by the caller's keys; the caller releases it */
} ss_pickle;

ss_pickle ss_pickle_start(ss_buffer *out);
void ss_pickle_unsigned(ss_pickle *pickle, uint64_t value);
/* Any bytes. */
void ss_pickle_text(ss_pickle *pickle, const char *text, size_t length);

/* An object is written once and referred to afterwards. `key` is any number that identifies it:
 *
 *     if (!ss_pickle_recall(pickle, key)) { ...write it...; ss_pickle_remember(pickle, key); } */
bool ss_pickle_recall(ss_pickle *pickle, uint64_t key);
void ss_pickle_remember(ss_pickle *pickle, uint64_t key);

#endif
