/* msmemscope's dumps: the CSV parser, and SQLite. */
#include "harness.h"
#include "read/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_read(&ss_memscope_reader, bytes, length, SIZE_MAX);
    return 0;
}
