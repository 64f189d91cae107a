/* A trace gives the same events whether it is sorted in memory or spilled to disk. */
#include "harness.h"
#include "read/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    uint64_t in_memory = fuzz_read(&ss_kineto_reader, bytes, length, SIZE_MAX);
    REQUIRE(!in_memory || in_memory == fuzz_read(&ss_kineto_reader, bytes, length, 0));
    return 0;
}
