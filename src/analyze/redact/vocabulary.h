/* vocabulary.h - the words that every training loop uses, and which therefore say nothing about its owner. */
#ifndef SS_ANALYZE_REDACT_VOCABULARY_H
#define SS_ANALYZE_REDACT_VOCABULARY_H

#include "base/words.h"

bool ss_is_common_word(ss_word word);
/* Whether the text has nothing but such words, numbers and punctuation. */
bool ss_has_only_common_words(const char *text);
/* The same, with at least one word and no more numbers than counting takes: "train/loss", "epoch 3". */
bool ss_is_common_label(const char *text);

#endif
