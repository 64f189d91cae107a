/* framing.h - file headers and checksummed records, of which logs and segments are made.
 *
 * A record is two sync bytes, its type, a varint length, the payload and a CRC-32 of all that. */
#ifndef SS_CAPTURE_FRAMING_H
#define SS_CAPTURE_FRAMING_H

#include "base/buffer.h"
#include "base/varint.h"
#include "capture/format.h"

enum { SS_RECORD_OVERHEAD = 3 + SS_VARINT_MAX + 4 };

ss_file_header ss_file_header_current(void);
/* SS_ERR_VERSION for a later format, SS_ERR_FORMAT for anything else that is wrong. */
ss_status ss_file_header_check(const void *bytes, size_t length, ss_error *err);

/* `out` has room for length + SS_RECORD_OVERHEAD. Returns the bytes used. */
size_t ss_record_write(uint8_t *out, ss_record_type type, const void *payload, size_t length);
/* Appends it to a buffer. Failure shows in out->failed. */
void ss_record_append(ss_buffer *out, ss_record_type type, const void *payload, size_t length);
/* The same in two halves, for a payload that is written in place. The first returns where that goes. */
uint8_t *ss_record_open(uint8_t *out, ss_record_type type, size_t length);
size_t ss_record_seal(const uint8_t *out, uint8_t *payload_end);

typedef struct ss_record_reader {
    ss_scanner bytes;
    bool skipped; /* damaged bytes lay before the latest record */
} ss_record_reader;

/* The next intact record; false when none is left. */
bool ss_record_next(ss_record_reader *reader, unsigned *type, ss_scanner *payload);

#endif
