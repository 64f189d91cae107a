#include "analyze/leaks/wording.h"
#include "present/report/sections.h"

enum { MOST_GROWTHS = 20, MOST_LINES = 10 };

static void write_growth(ss_json *json, const ss_growth *growth)
{
    ss_growth shown = *growth;
    shown.lines.count = SS_MIN(shown.lines.count, (size_t)MOST_LINES);
    ss_write_growth(json, &shown);
    ss_buffer headline = {0};
    ss_growth_headline(growth, &headline);
    ss_json_string(json, "headline", ss_buffer_text(&headline));
    ss_buffer_release(&headline);
    const ss_frame *frame = growth->lines.count ? growth->lines.items[0].frame : NULL;
    ss_report_source(json, "source", growth->process, frame ? ss_text(growth->process, frame->file) : NULL,
                     frame ? frame->line : 0);
    ss_json_int(json, "curve_stride", growth->curve.stride);
    SS_JSON_ARRAY (json, "curve")
        for (size_t i = 0; i < growth->curve.count; i++)
            ss_json_int(json, NULL, growth->curve.bytes[i]);
}

void ss_report_leaks(ss_json *json, const ss_leaks *leaks)
{
    SS_JSON_OBJECT (json, "leaks") {
        ss_json_string(json, "missing", leaks->missing);
        ss_json_string(json, "headline", leaks->headline);
        ss_json_int(json, "count", (int64_t)(leaks->leaks.count + leaks->growth.count));
        SS_JSON_EACH (json, "leaks", const ss_growth, growth, SS_VEC_FIRST(&leaks->leaks, MOST_GROWTHS))
            write_growth(json, growth);
        SS_JSON_EACH (json, "growth", const ss_growth, growth, SS_VEC_FIRST(&leaks->growth, MOST_GROWTHS))
            write_growth(json, growth);
    }
}
