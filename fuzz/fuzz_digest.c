/* One rank's digest, from behind the file's checksum, and every comparison that is made with it. */
#include "harness.h"
#include "judge/summary.h"
#include "model/stored_digest.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    ss_trace *trace = ss_trace_create("fuzz");
    ss_scanner stored = ss_scanner_over(bytes, length);
    for (int rank = 0; trace && rank < 2; rank++) {
        ss_process *process = ss_process_create();
        if (!process || ss_trace_adopt(trace, process, NULL) != SS_OK)
            break;
        process->rank = rank;
        process->source_state = &stored;
        ss_process_set_property(process, SS_PROPERTY_DIGEST, "yes");
    }
    ss_summary summary;
    if (trace) {
        ss_summarize(trace, NULL, 0, &summary, NULL);
        ss_summary_release(&summary);
    }
    ss_trace_destroy(trace);
    return 0;
}
