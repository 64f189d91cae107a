/* error.h - filling in an ss_error and passing it up. */
#ifndef SS_BASE_ERROR_H
#define SS_BASE_ERROR_H

#include "stepscope/error.h"

#define SS_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define SS_INLINE static inline __attribute__((always_inline))
#define SS_APART __attribute__((noinline)) /* keeps the loop that calls it small */
#define SS_RARE __attribute__((cold, noinline))
#define SS_HOT __attribute__((hot))                       /* the linker keeps these together, on few pages */
#define SS_HOT_DATA __attribute__((section(".hot_data"))) /* and these, on few cache lines */
#define SS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define SS_TRY(call)                  \
    do {                              \
        ss_status ss_tried_ = (call); \
        if (ss_tried_ != SS_OK)       \
            return ss_tried_;         \
    } while (0)

void ss_error_set(ss_error *err, const char *format, ...) SS_PRINTF(2);
void ss_error_prepend(ss_error *err, const char *format, ...) SS_PRINTF(2);
/* Appends ": " and the text of errno. */
void ss_error_set_errno(ss_error *err, const char *format, ...) SS_PRINTF(2);

/* Macros, so that static analysis sees which status comes back. */
#define ss_fail(err, status, ...) (ss_error_set(err, __VA_ARGS__), (status))
#define ss_fail_errno(err, ...) (ss_error_set_errno(err, __VA_ARGS__), SS_ERR_IO)
#define ss_fail_nomem(err) ss_fail(err, SS_ERR_NOMEM, "out of memory")
#define ss_error_prefix(err, status, ...) (ss_error_prepend(err, __VA_ARGS__), (status))

#endif
