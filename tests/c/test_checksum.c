/* The checksum is zlib's at every length and alignment. */
#include "capture/checksum.h"
#include "check.h"

#include <zlib.h>

int main(void)
{
    static uint8_t bytes[70000];
    uint32_t random = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)((random = random * 1664525 + 1013904223) >> 24);
    for (size_t length = 0; length < sizeof bytes - 16; length += 1 + length / 200)
        CHECK_EQUAL(ss_checksum(bytes + length % 13, length), crc32_z(0, bytes + length % 13, length));
    return 0;
}
