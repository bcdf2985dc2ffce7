/* A timeline as a picture. Holders that share a cell are stacked by their part of it. */
#include "apps/claims/svg.h"
#include "apps/claims/timeline.h"

#include <math.h>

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
            svg_emit(picture->svg, "M%u %dh%uv%dH%uz", start,
                     (int)lane * picture->lane_pitch + run.top, column - start, run.height, start);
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
        svg_emit(picture->svg, "<rect x='%d' y='%d' width='%d' height='%d' fill='#eaeef2'/>\n",
                 LEFT, top, PLOT_WIDTH, picture->lane_height);
        svg_emit(picture->svg, "<text x='%d' y='%d' text-anchor='end'>", LEFT - 10,
                 top + picture->lane_height / 2 + 4);
        if (size == 1)
            svg_emit(picture->svg, "%s%u</text>\n", timeline->cores_per_lane == 1 ? "core " : "",
                     first);
        else
            svg_emit(picture->svg, "%u-%u</text>\n", first, first + size - 1);
    }
    svg_emit(picture->svg,
             "<g transform='translate(%d %d) scale(%.6f 1)' shape-rendering='crispEdges'>\n", LEFT,
             TOP, (double)PLOT_WIDTH / timeline->column_count);
    for (unsigned rank = 0; rank <= NAMED_HOLDERS; rank++) {
        if (rank >= timeline->named_count && rank < NAMED_HOLDERS)
            continue;
        svg_emit(picture->svg, "<path fill='%s' d='", COLOURS[rank]);
        for (unsigned lane = 0; lane < timeline->lane_count; lane++)
            draw_runs(picture, lane, rank);
        svg_emit(picture->svg, "'/>\n");
    }
    svg_emit(picture->svg, "</g>\n");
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
    double length = length_ns / units[unit].ns, step = svg_tick_step(length);
    for (int tick = 0; tick * step <= length; tick++) {
        double x = LEFT + PLOT_WIDTH * tick * step / length;
        svg_emit(picture->svg, "<path d='M%.1f %dv5' stroke='#57606a'/>", x, picture->bottom);
        svg_emit(picture->svg, "<text x='%.1f' y='%d' text-anchor='middle'>%g %s</text>\n", x,
                 picture->bottom + 19, tick * step, units[unit].name);
    }
}

static void open_legend_entry(const struct picture *picture, unsigned entry, unsigned rank)
{
    int x = LEFT + (int)(entry % LEGEND_COLUMNS) * (PLOT_WIDTH / LEGEND_COLUMNS);
    int y = picture->bottom + AXIS_HEIGHT + (int)(entry / LEGEND_COLUMNS) * LEGEND_ROW;
    svg_emit(picture->svg, "<rect x='%d' y='%d' width='12' height='12' rx='2' fill='%s'/>", x,
             y - 10, COLOURS[rank]);
    svg_emit(picture->svg, "<text x='%d' y='%d'>", x + 18, y);
}

static bool has_others(const struct timeline *timeline)
{
    return timeline->holder_count + timeline->lumped_count > CELL_HOLDERS;
}

static void draw_legend(const struct picture *picture)
{
    const struct timeline *timeline = picture->timeline;
    for (unsigned rank = 0; rank < timeline->named_count; rank++) {
        const struct timeline_holder *holder = timeline->named[rank];
        open_legend_entry(picture, rank, rank);
        svg_emit(picture->svg, "<tspan font-weight='bold' fill='#1f2328'>");
        svg_text(picture->svg, holder->name, LEGEND_NAME_COLUMNS);
        svg_emit(picture->svg, "</tspan> (pid %d), %.2f core-seconds</text>\n", holder->pid,
                 holder->core_seconds);
    }
    if (has_others(timeline)) {
        open_legend_entry(picture, timeline->named_count, NAMED_HOLDERS);
        svg_emit(picture->svg, "others</text>\n");
    }
}

void timeline_draw(const struct timeline *timeline, FILE *svg)
{
    int lanes = (int)timeline->lane_count, pitch = lanes <= 4 ? 56 : lanes <= 12 ? 28 : 16;
    struct picture picture = {.timeline = timeline,
                              .svg = svg,
                              .lane_pitch = pitch,
                              .lane_height = pitch - pitch / 14,
                              .bottom = TOP + lanes * pitch};
    int entries = (int)timeline->named_count + has_others(timeline);
    int height =
        picture.bottom + AXIS_HEIGHT + (entries + LEGEND_COLUMNS - 1) / LEGEND_COLUMNS * LEGEND_ROW;
    char summary[NAME_SIZE];
    svg_begin(svg, WIDTH, height, LEFT, "Cores by holder");
    svg_emit(svg, "<text x='%d' y='50'>%s</text>\n", LEFT, timeline_summary(timeline, summary));
    draw_lanes(&picture);
    draw_axis(&picture);
    draw_legend(&picture);
    svg_emit(svg, "</svg>\n");
}
