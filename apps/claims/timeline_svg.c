/* A timeline as a picture. Holders that share a cell are stacked by their part of it. */
#include "apps/claims/timeline.h"

#include <math.h>
#include <stdarg.h>

enum { WIDTH = 960, LEFT = 104, RIGHT = 28, TOP = 66, PLOT_WIDTH = WIDTH - LEFT - RIGHT };
enum { AXIS_HEIGHT = 44, LEGEND_ROW = 22, LEGEND_COLUMNS = 2, LEGEND_NAME_COLUMNS = 24 };

/* By rank: Okabe and Ito's colours, which stay apart in colour blindness, and grey for the rest. */
static const char *const COLOURS[NAMED_HOLDERS + 1] = {
    "#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#f0e442", "#000000", "#8c959f",
};

struct picture {
    const struct timeline *timeline;
    FILE *svg;
    int lane_height, lane_pitch, bottom;
};

/* A holder's part of a lane, in pixels from the lane's top. */
struct band {
    int top, height;
};

/* The caller checks the stream once, at the end. */
__attribute__((format(printf, 2, 3))) static void emit(const struct picture *picture,
                                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(picture->svg, format, arguments);
    va_end(arguments);
}

static void emit_name(const struct picture *picture, const char *name)
{
    size_t length = text_fitting(name, LEGEND_NAME_COLUMNS);
    for (size_t i = 0; i < length; i++)
        emit(picture, name[i] == '<' || name[i] == '>' || name[i] == '&' ? "&#%d;" : "%c", name[i]);
    if (name[length])
        emit(picture, "...");
}

static struct band band_of(const struct picture *picture, unsigned lane, unsigned column,
                           unsigned rank)
{
    double cores[NAMED_HOLDERS + 1], below = 0;
    timeline_read(picture->timeline, lane, column, cores);
    for (unsigned lower = 0; lower < rank; lower++)
        below += cores[lower];
    double scale = (double)picture->lane_height / timeline_lane_size(picture->timeline, lane);
    int from = (int)lround(below * scale), to = (int)lround((below + cores[rank]) * scale);
    return (struct band){.top = picture->lane_height - to, .height = to - from};
}

/* One rectangle for each run of equal bands. Across, the unit is a column. */
static void draw_runs(const struct picture *picture, unsigned lane, unsigned rank)
{
    unsigned columns = picture->timeline->column_count, start = 0;
    struct band run = {0};
    for (unsigned column = 0; column <= columns; column++) {
        struct band band =
            column < columns ? band_of(picture, lane, column, rank) : (struct band){0};
        if (band.top == run.top && band.height == run.height)
            continue;
        if (run.height)
            emit(picture, "M%u %dh%uv%dH%uz", start, (int)lane * picture->lane_pitch + run.top,
                 column - start, run.height, start);
        run = band;
        start = column;
    }
}

static void draw_lanes(const struct picture *picture)
{
    const struct timeline *timeline = picture->timeline;
    for (unsigned lane = 0; lane < timeline->lane_count; lane++) {
        unsigned first = lane * timeline->cores_per_lane, size = timeline_lane_size(timeline, lane);
        int top = TOP + (int)lane * picture->lane_pitch;
        emit(picture, "<rect x='%d' y='%d' width='%d' height='%d' fill='#eaeef2'/>\n", LEFT, top,
             PLOT_WIDTH, picture->lane_height);
        emit(picture, "<text x='%d' y='%d' text-anchor='end'>", LEFT - 10,
             top + picture->lane_height / 2 + 4);
        if (size == 1)
            emit(picture, "%s%u</text>\n", timeline->cores_per_lane == 1 ? "core " : "", first);
        else
            emit(picture, "%u-%u</text>\n", first, first + size - 1);
    }
    emit(picture, "<g transform='translate(%d %d) scale(%.6f 1)' shape-rendering='crispEdges'>\n",
         LEFT, TOP, (double)PLOT_WIDTH / timeline->column_count);
    for (unsigned rank = 0; rank <= NAMED_HOLDERS; rank++) {
        if (rank >= timeline->named_count && rank < NAMED_HOLDERS)
            continue;
        emit(picture, "<path fill='%s' d='", COLOURS[rank]);
        for (unsigned lane = 0; lane < timeline->lane_count; lane++)
            draw_runs(picture, lane, rank);
        emit(picture, "'/>\n");
    }
    emit(picture, "</g>\n");
}

/* The smallest of 1, 2 and 5 times a power of ten that gives at most ten steps. */
static double tick_step(double length)
{
    double power = pow(10, floor(log10(length)) - 1), steps = length / power;
    return power * (steps <= 10 ? 1 : steps <= 20 ? 2 : steps <= 50 ? 5 : 10);
}

static void draw_axis(const struct picture *picture)
{
    static const struct {
        const char *name;
        double ns, from_ns;
    } units[] = {{"h", 3600e9, 18000e9}, {"min", 60e9, 300e9}, {"s", 1e9, 1e9}, {"ms", 1e6, 0}};
    double length_ns = (double)picture->timeline->length_ns;
    size_t unit = 0;
    while (length_ns < units[unit].from_ns)
        unit++;
    double length = length_ns / units[unit].ns, step = tick_step(length);
    for (int tick = 0; tick * step <= length; tick++) {
        double x = LEFT + PLOT_WIDTH * tick * step / length;
        emit(picture, "<path d='M%.1f %dv5' stroke='#57606a'/>", x, picture->bottom);
        emit(picture, "<text x='%.1f' y='%d' text-anchor='middle'>%g %s</text>\n", x,
             picture->bottom + 19, tick * step, units[unit].name);
    }
}

static void open_legend_entry(const struct picture *picture, unsigned entry, unsigned rank)
{
    int x = LEFT + (int)(entry % LEGEND_COLUMNS) * (PLOT_WIDTH / LEGEND_COLUMNS);
    int y = picture->bottom + AXIS_HEIGHT + (int)(entry / LEGEND_COLUMNS) * LEGEND_ROW;
    emit(picture, "<rect x='%d' y='%d' width='12' height='12' rx='2' fill='%s'/>", x, y - 10,
         COLOURS[rank]);
    emit(picture, "<text x='%d' y='%d'>", x + 18, y);
}

static void draw_legend(const struct picture *picture)
{
    const struct timeline *timeline = picture->timeline;
    for (unsigned rank = 0; rank < timeline->named_count; rank++) {
        const struct holder *holder = timeline->named[rank];
        open_legend_entry(picture, rank, rank);
        emit(picture, "<tspan font-weight='bold' fill='#1f2328'>");
        emit_name(picture, holder->name);
        emit(picture, "</tspan> (pid %d), %.2f core-seconds</text>\n", holder->pid,
             holder->core_seconds);
    }
    if (timeline->holder_count > CELL_HOLDERS) {
        open_legend_entry(picture, timeline->named_count, NAMED_HOLDERS);
        emit(picture, "others</text>\n");
    }
}

static void draw_heading(const struct picture *picture)
{
    char summary[NAME_SIZE];
    emit(picture,
         "<text x='%d' y='30' font-size='17' font-weight='bold' fill='#1f2328'>"
         "Cores by holder</text>\n",
         LEFT);
    emit(picture, "<text x='%d' y='50'>%s</text>\n", LEFT,
         timeline_summary(picture->timeline, summary));
}

void timeline_draw(const struct timeline *timeline, FILE *svg)
{
    int lanes = (int)timeline->lane_count, pitch = lanes <= 4 ? 56 : lanes <= 12 ? 28 : 16;
    struct picture picture = {.timeline = timeline,
                              .svg = svg,
                              .lane_pitch = pitch,
                              .lane_height = pitch - pitch / 14,
                              .bottom = TOP + lanes * pitch};
    int entries = (int)timeline->named_count + (timeline->holder_count > CELL_HOLDERS);
    int height =
        picture.bottom + AXIS_HEIGHT + (entries + LEGEND_COLUMNS - 1) / LEGEND_COLUMNS * LEGEND_ROW;
    emit(&picture,
         "<?xml version='1.0' encoding='UTF-8'?>\n"
         "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
         "font-family='Helvetica, Arial, sans-serif' font-size='13' fill='#57606a'>\n"
         "<title>Cores by holder</title>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
         WIDTH, height, WIDTH, height);
    draw_heading(&picture);
    draw_lanes(&picture);
    draw_axis(&picture);
    draw_legend(&picture);
    emit(&picture, "</svg>\n");
}
