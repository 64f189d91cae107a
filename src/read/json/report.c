/* Tells the user what the lexer repaired and what it could not. */
#include "base/units.h"
#include "read/json/lexer.h"

static const char *const repair_names[SS_REPAIR_COUNT][2] = {
    [SS_REPAIR_QUOTE] = {"string with unescaped quotes", "strings with unescaped quotes"},
    [SS_REPAIR_BACKSLASH] = {"string with raw backslashes", "strings with raw backslashes"},
    [SS_REPAIR_CONTROL] = {"string with raw control characters", "strings with raw control characters"},
    [SS_REPAIR_EXTRA_COMMA] = {"extra comma", "extra commas"},
    [SS_REPAIR_MISSING_COMMA] = {"missing comma", "missing commas"},
    [SS_REPAIR_BARE_WORD] = {"word without its quotes", "words without their quotes"},
    [SS_REPAIR_MEMBER] = {"unreadable header value passed over", "unreadable header values passed over"},
};

ss_status ss_lexer_check(const ss_lexer *lexer, ss_error *err)
{
    if (lexer->input)
        SS_TRY(ss_input_check(lexer->input, err));
    return lexer->status == SS_OK ? SS_OK : ss_fail(err, lexer->status, "%s", lexer->error.message);
}

static void report_flaws(const ss_lexer *lexer, ss_process *process)
{
    const char *input_flaw = lexer->input ? ss_input_flaw(lexer->input) : NULL;
    if (lexer->damaged_places)
        ss_process_add_flaw(process, "the JSON is damaged in %s place%s, first at byte %s; the events there are lost",
                            ss_format_count((int64_t)lexer->damaged_places).text, lexer->damaged_places > 1 ? "s" : "",
                            ss_format_count((int64_t)lexer->first_damage).text);
    if (input_flaw)
        ss_process_add_flaw(process, SS_OWN_TEXT, input_flaw);
    else if (lexer->stop == SS_LEX_CUT)
        ss_process_add_flaw(process, "the file is cut off after %s bytes",
                            ss_format_count((int64_t)(lexer->window_offset + lexer->window.length)).text);
    if (lexer->stop == SS_LEX_DAMAGED)
        ss_process_add_flaw(process, "the JSON is damaged at byte %s; what follows is lost",
                            ss_format_count((int64_t)lexer->stop_offset).text);
}

ss_status ss_lexer_report(const ss_lexer *lexer, ss_process *process, ss_trace *trace, ss_error *err)
{
    SS_TRY(ss_lexer_check(lexer, err));
    report_flaws(lexer, process);
    ss_buffer list = {0};
    for (size_t i = 0; i < SS_REPAIR_COUNT; i++)
        if (lexer->repairs[i])
            ss_buffer_printf(&list, "%s%s %s", list.length ? ", " : "",
                             ss_format_count((int64_t)lexer->repairs[i]).text, repair_names[i][lexer->repairs[i] > 1]);
    ss_status status = list.failed ? ss_fail_nomem(err) : SS_OK;
    if (status == SS_OK && list.length)
        status = ss_trace_add_remark(trace, err, "repaired invalid JSON: " SS_OWN_TEXT, ss_buffer_text(&list));
    ss_buffer_release(&list);
    return status;
}
