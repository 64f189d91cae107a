#include "base/vec.h"
#include "present/text.h"

#include <math.h>

enum { FEWEST_VALUES = 3, MOST_BARS = 60, FEWEST_BARS = 8, LEVELS = 8, LABEL_WIDTH = 11 };

static int64_t value_at(const ss_chart *chart, size_t index)
{
    int64_t value;
    memcpy(&value, (const char *)chart->first + index * chart->stride, sizeof value);
    return value;
}

static int64_t largest(const ss_chart *chart, size_t first, size_t end)
{
    int64_t most = -1;
    for (size_t i = first; i < end; i++)
        most = SS_MAX(most, value_at(chart, i));
    return most;
}

void ss_chart_print(FILE *out, const ss_chart *chart, size_t columns)
{
    static const char *const blocks[LEVELS] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                               "\u2585", "\u2586", "\u2587", "\u2588"};
    static const char *const marks[LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    int64_t most = largest(chart, 0, chart->count);
    if (chart->count < FEWEST_VALUES || most <= 0)
        return;
    int64_t least = most;
    for (size_t i = 0; i < chart->count; i++)
        if (value_at(chart, i) >= 0)
            least = SS_MIN(least, value_at(chart, i));
    char range[80];
    size_t taken = LABEL_WIDTH + (size_t)snprintf(range, sizeof range, "  %s to %s", chart->format((double)least).text,
                                                  chart->format((double)most).text);
    size_t bars = columns > taken + FEWEST_BARS ? columns - taken : FEWEST_BARS;
    bars = SS_MIN(SS_MIN(bars, chart->count), (size_t)MOST_BARS);
    const char *const *levels = ss_terminal_has_unicode() ? blocks : marks;
    fprintf(out, "%-*s", LABEL_WIDTH, chart->label);
    for (size_t bar = 0; bar < bars; bar++) {
        int64_t value = largest(chart, bar * chart->count / bars, (bar + 1) * chart->count / bars);
        fputs(value < 0 ? "?" : levels[lround((double)value / (double)most * (LEVELS - 1))], out);
    }
    fprintf(out, "%s\n", range);
}
