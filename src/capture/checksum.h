/* checksum.h - zlib's CRC-32, several times faster where the processor multiplies without carries. */
#ifndef SS_CAPTURE_CHECKSUM_H
#define SS_CAPTURE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t ss_checksum(const uint8_t *bytes, size_t length);

#endif
