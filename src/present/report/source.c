#include "analyze/redact/redact.h"
#include "base/file.h"
#include "present/report/sections.h"

#include <sys/stat.h>

enum { CONTEXT = 2, LONGEST_LINE = 200, LARGEST_FILE = 8 << 20, NANOSECONDS = 1000000000 };

/* Another tool's trace was most likely made elsewhere, so a file here that has the same name proves nothing. */
static bool may_quote(const ss_process *process, const char *file)
{
    struct stat facts;
    return process && file && ss_process_is_capture(process) && !ss_process_is_redacted(process) &&
           ss_ends_with(file, ".py") && ss_is_user_file(process, file) && stat(file, &facts) == 0 &&
           facts.st_mtime <= process->begin / NANOSECONDS;
}

void ss_report_source(ss_json *json, const char *key, const ss_process *process, const char *file, uint32_t line)
{
    ss_buffer source = {0};
    SS_JSON_OBJECT_IF (json, key,
                       may_quote(process, file) && ss_file_read(file, LARGEST_FILE, &source, NULL) == SS_OK) {
        const char *text = ss_buffer_text(&source);
        uint64_t first = line > CONTEXT ? line - CONTEXT : 1;
        ss_json_int(json, "first", (int64_t)first);
        SS_JSON_ARRAY (json, "lines")
            for (uint64_t number = 1; *text && number <= (uint64_t)line + CONTEXT; number++) {
                size_t length = strcspn(text, "\r\n");
                if (number >= first)
                    ss_json_text(json, NULL, text, SS_MIN(length, (size_t)LONGEST_LINE));
                text += length;
                text += *text == '\r';
                text += *text == '\n';
            }
    }
    ss_buffer_release(&source);
}
