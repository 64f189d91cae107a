#include "capture/framing.h"

#include <string.h>
#include <zlib.h>

enum { SYNC_FIRST = 0xf5, SYNC_SECOND = 0x9c };

ss_file_header ss_file_header_current(void)
{
    ss_file_header header = {.version = SS_FORMAT_VERSION, .inverted_version = ~(uint32_t)SS_FORMAT_VERSION};
    memcpy(header.magic, SS_MAGIC, sizeof header.magic);
    return header;
}

ss_status ss_file_header_check(const void *bytes, size_t length, ss_error *err)
{
    ss_file_header header;
    if (length < sizeof header)
        return ss_fail(err, SS_ERR_FORMAT, length ? "the file is cut short" : "the file is empty");
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.magic, SS_MAGIC, sizeof header.magic) != 0 || header.version != ~header.inverted_version)
        return ss_fail(err, SS_ERR_FORMAT, "the file's header is damaged");
    if (header.version > SS_FORMAT_VERSION)
        return ss_fail(err, SS_ERR_VERSION,
                       "capture format %u is too new for this stepscope, which reads up to %d; upgrade it",
                       header.version, SS_FORMAT_VERSION);
    return SS_OK;
}

SS_HOT uint8_t *ss_record_open(uint8_t *out, ss_record_type type, size_t length)
{
    out[0] = SYNC_FIRST;
    out[1] = SYNC_SECOND;
    out[2] = (uint8_t)type;
    return ss_put_varint(out + 3, length);
}

SS_HOT size_t ss_record_seal(const uint8_t *out, uint8_t *payload_end)
{
    uint32_t crc = (uint32_t)crc32_z(0, out, (size_t)(payload_end - out));
    memcpy(payload_end, &crc, sizeof crc);
    return (size_t)(payload_end - out) + sizeof crc;
}

SS_HOT size_t ss_record_write(uint8_t *out, ss_record_type type, const void *payload, size_t length)
{
    uint8_t *at = ss_record_open(out, type, length);
    if (length)
        memcpy(at, payload, length);
    return ss_record_seal(out, at + length);
}

void ss_record_append(ss_buffer *out, ss_record_type type, const void *payload, size_t length)
{
    uint8_t *room = ss_buffer_reserve(out, length + SS_RECORD_OVERHEAD);
    if (room)
        out->length += ss_record_write(room, type, payload, length);
}

static bool read_here(ss_scanner *bytes, unsigned *type, ss_scanner *payload)
{
    ss_scanner rest = *bytes;
    ss_scanner head = ss_scan_bytes(&rest, 3);
    if (rest.failed || head.at[0] != SYNC_FIRST || head.at[1] != SYNC_SECOND)
        return false;
    *payload = ss_scan_counted(&rest);
    uint32_t crc;
    ss_scanner stored = ss_scan_bytes(&rest, sizeof crc);
    if (rest.failed)
        return false;
    memcpy(&crc, stored.at, sizeof crc);
    if (crc != (uint32_t)crc32_z(0, head.at, (size_t)(stored.at - head.at)))
        return false;
    *type = head.at[2];
    *bytes = rest;
    return true;
}

bool ss_record_next(ss_record_reader *reader, unsigned *type, ss_scanner *payload)
{
    ss_scanner *bytes = &reader->bytes;
    reader->skipped = false;
    while (ss_scan_left(bytes)) {
        if (read_here(bytes, type, payload))
            return true;
        reader->skipped = true;
        const uint8_t *next = memchr(bytes->at + 1, SYNC_FIRST, ss_scan_left(bytes) - 1);
        bytes->at = next ? next : bytes->end;
    }
    return false;
}
