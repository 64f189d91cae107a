#include "export/memory_plot.h"

#include "base/put.h"
#include "base/units.h"
#include "base/utf8.h"
#include "base/wrapping.h"

#include <math.h>

enum { WIDTH = 1000, HEIGHT = 420, LEFT = 84, TOP = 12, RIGHT = 36, BOTTOM = 32, TICKS = 5 };

typedef struct moment {
    int64_t total;
    int64_t sizes[SS_OWNER_COUNT];
} moment;

struct ss_memory_plot {
    ss_time begin;
    double length;
    moment now, peak;
    int64_t peak_reserved;
    size_t filled;
    moment columns[WIDTH]; /* each shows its fullest moment, so no peak is lost */
};

/* From the bottom up: what lasts longest lies lowest. PyTorch's categories keep its colours. */
static const struct {
    ss_owner owner;
    const char *colour;
} layers[] = {
    {SS_OWNER_PARAMETER, "darkgreen"},
    {SS_OWNER_BUFFER, "yellowgreen"},
    {SS_OWNER_OPTIMIZER_STATE, "goldenrod"},
    {SS_OWNER_COMMUNICATION, "teal"},
    {SS_OWNER_LEAKED, "deeppink"},
    {SS_OWNER_OTHER, "grey"},
    {SS_OWNER_INPUT, "black"},
    {SS_OWNER_GRADIENT, "mediumblue"},
    {SS_OWNER_ACTIVATION, "red"},
    {SS_OWNER_TEMPORARY, "mediumpurple"},
};
_Static_assert(SS_COUNT(layers) == SS_OWNER_COUNT, "every owner has a layer");

ss_memory_plot *ss_memory_plot_create(ss_window span)
{
    ss_memory_plot *plot = calloc(1, sizeof *plot);
    if (plot) {
        plot->begin = span.begin;
        plot->length = fmax((double)span.end - (double)span.begin, 1);
    }
    return plot;
}

static void fill_columns(ss_memory_plot *plot, size_t count)
{
    while (plot->filled < count)
        plot->columns[plot->filled++] = plot->now;
}

void ss_memory_plot_add(ss_memory_plot *plot, ss_time time, ss_owner owner, int64_t change, int64_t reserved)
{
    double position = (double)ss_wrapping_less(time, plot->begin) / plot->length * WIDTH;
    size_t column = (size_t)fmin(fmax(position, 0), WIDTH - 1);
    fill_columns(plot, column + 1);
    plot->now.total = ss_wrapping_add(plot->now.total, change);
    plot->now.sizes[owner] = ss_wrapping_add(plot->now.sizes[owner], change);
    if (plot->now.total > plot->columns[column].total)
        plot->columns[column] = plot->now;
    if (plot->now.total > plot->peak.total)
        plot->peak = plot->now;
    plot->peak_reserved = SS_MAX(plot->peak_reserved, reserved);
}

/* A round distance between ticks, such as 20 MiB or 500 ms. `base` is the factor between units. */
static double tick_step(double range, double base)
{
    double rough = fmax(range / TICKS, 1);
    double unit = pow(base, floor(log(rough) / log(base)));
    double power = pow(10, floor(log10(rough / unit))) * unit;
    static const double factors[] = {1, 2, 5};
    for (size_t i = 0; i < SS_COUNT(factors); i++)
        if (rough <= factors[i] * power)
            return factors[i] * power;
    return 10 * power == 1000 * unit ? base * unit : 10 * power;
}

static void put_axes(const ss_memory_plot *plot, double top, ss_buffer *out)
{
    double bytes = tick_step(top, 1024);
    for (int i = 0; i * bytes <= top; i++) {
        double y = HEIGHT - i * bytes / top * HEIGHT;
        ss_buffer_printf(
            out, "<path d=\"M0 %.1fH%d\" stroke=\"#0002\"/><text x=\"-8\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
            y, WIDTH, y + 4, ss_format_bytes(i * bytes).text);
    }
    double time = tick_step(plot->length, 1000);
    for (int i = 0; i * time <= plot->length; i++) {
        double x = i * time / plot->length * WIDTH;
        ss_buffer_printf(
            out, "<path d=\"M%.1f %dv5\" stroke=\"#000\"/><text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
            x, HEIGHT, x, HEIGHT + 20, i ? ss_format_time(i * time).text : "0");
    }
}

static bool is_present(const ss_memory_plot *plot, ss_owner owner)
{
    for (size_t i = 0; i < WIDTH; i++)
        if (plot->columns[i].sizes[owner])
            return true;
    return false;
}

/* The area under this layer's top. The layers beneath are painted over it. */
static void put_layer(const ss_memory_plot *plot, size_t layer, double top, ss_buffer *out)
{
    ss_buffer_printf(out, "<path fill=\"%s\" d=\"M0 %d", layers[layer].colour, HEIGHT);
    double drawn = 0;
    for (size_t i = 0; i < WIDTH; i++) {
        double bytes = 0;
        for (size_t below = 0; below <= layer; below++)
            bytes += (double)plot->columns[i].sizes[layers[below].owner];
        if (bytes != drawn)
            ss_buffer_printf(out, "H%zuV%.1f", i, HEIGHT - bytes / top * HEIGHT);
        drawn = bytes;
    }
    ss_buffer_printf(out, "H%dV%dZ\"><title>%s</title></path>\n", WIDTH, HEIGHT, ss_owner_name(layers[layer].owner));
}

static void put_legend(const ss_memory_plot *plot, ss_buffer *out)
{
    ss_put_text(out, "<table>\n<tr><th>owner<th>at the peak<th>bytes\n");
    for (size_t layer = SS_OWNER_COUNT; layer-- > 0;) {
        ss_owner owner = layers[layer].owner;
        int64_t bytes = plot->peak.sizes[owner];
        if (is_present(plot, owner))
            ss_buffer_printf(out, "<tr><td><i style=\"background:%s\"></i>%s<td>%s<td>%s\n", layers[layer].colour,
                             ss_owner_name(owner), ss_format_bytes((double)bytes).text, ss_format_count(bytes).text);
    }
    ss_put_text(out, "</table>\n");
}

static void put_flaw(const char *text, ss_buffer *out)
{
    ss_put_text(out, "<p><b>Incomplete:</b> ");
    while (*text) {
        size_t plain = strcspn(text, "<>&");
        ss_utf8_append_printable(out, text, plain);
        text += plain;
        if (*text)
            ss_buffer_printf(out, "&#%d;", *text++);
    }
    ss_put_text(out, "</p>\n");
}

void ss_memory_plot_write(ss_memory_plot *plot, const ss_process *process, ss_device device, ss_buffer *out)
{
    fill_columns(plot, WIDTH);
    ss_buffer_printf(out,
                     "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width\">\n<title>Memory timeline</title>\n"
                     "<style>body{font:15px system-ui,sans-serif;max-width:70em;margin:2em auto;padding:0 1em}"
                     "h1{font-size:1.3em}svg{font-size:13px}td,th{padding:.15em 1em;text-align:right}"
                     "tr>:first-child{text-align:left}i{display:inline-block;width:.8em;height:.8em;margin-right:.5em}"
                     "</style>\n<h1>Memory of rank %d on %s: peak %s allocated",
                     process->rank, ss_device_name(device).text, ss_format_bytes((double)plot->peak.total).text);
    if (device && plot->peak_reserved)
        ss_buffer_printf(out, ", %s reserved", ss_format_bytes((double)plot->peak_reserved).text);
    ss_put_text(out, "</h1>\n");
    for (size_t i = 0; i < process->flaws.count; i++)
        put_flaw(process->flaws.items[i], out);
    ss_buffer_printf(out, "<svg role=\"img\" aria-label=\"Memory by owner over time\" viewBox=\"%d %d %d %d\">\n",
                     -LEFT, -TOP, LEFT + WIDTH + RIGHT, TOP + HEIGHT + BOTTOM);
    double top = fmax((double)plot->peak.total * 1.05, 1);
    for (size_t layer = SS_OWNER_COUNT; layer-- > 0;)
        if (is_present(plot, layers[layer].owner))
            put_layer(plot, layer, top, out);
    put_axes(plot, top, out);
    ss_put_text(out, "</svg>\n");
    put_legend(plot, out);
    ss_put_text(out, "</html>\n");
}
