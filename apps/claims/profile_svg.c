/* Speed-up against cores: the measurements, the fitted curve, and perfect scaling. */
#include "apps/claims/profile_svg.h"
#include "apps/claims/svg.h"
#include "apps/claims/text.h"

#include <math.h>

enum { WIDTH = 640, HEIGHT = 440, LEFT = 64, RIGHT = WIDTH - 28, TOP = 70, BOTTOM = HEIGHT - 56 };
enum { COMMAND_COLUMNS = 72 };

struct plot {
    FILE *svg;
    double cores, speedup; /* at the right and the top edge */
};

static double x_of(const struct plot *plot, double cores)
{
    return LEFT + (RIGHT - LEFT) * cores / plot->cores;
}

static double y_of(const struct plot *plot, double speedup)
{
    return BOTTOM - (BOTTOM - TOP) * speedup / plot->speedup;
}

static void draw_command(FILE *svg, char *const *words)
{
    char line[NAME_SIZE] = "", shown[ESCAPE_GROWTH * NAME_SIZE];
    for (size_t length = 0; *words != NULL && length < sizeof line; words++)
        length += (size_t)snprintf(line + length, sizeof line - length, "%s%s", length ? " " : "",
                                   *words);
    svg_emit(svg, "<text x='%d' y='50'>", LEFT);
    svg_text(svg, text_escape(line, shown, sizeof shown), COMMAND_COLUMNS);
    svg_emit(svg, "</text>\n");
}

static void draw_axes(const struct plot *plot)
{
    const double across = fmax(svg_tick_step(plot->cores), 1), up = svg_tick_step(plot->speedup);
    for (int tick = 0; tick * up <= plot->speedup; tick++)
        svg_emit(plot->svg,
                 "<path d='M%d %.1fH%d' stroke='#d0d7de'/>"
                 "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
                 LEFT, y_of(plot, tick * up), RIGHT, LEFT - 8, y_of(plot, tick * up) + 4,
                 tick * up);
    for (int tick = 0; tick * across <= plot->cores; tick++)
        svg_emit(plot->svg, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n",
                 x_of(plot, tick * across), BOTTOM + 19, tick * across);
    svg_emit(plot->svg,
             "<text x='%d' y='%d' text-anchor='middle'>cores (the dashed line is perfect scaling)"
             "</text>\n",
             (LEFT + RIGHT) / 2, BOTTOM + 42);
}

void profile_draw(const struct speed_profile *profile, FILE *svg)
{
    const struct scaling scaling = scaling_fit(profile->points, profile->count);
    const unsigned most = profile->points[profile->count - 1].cores;
    const double alone = profile->points[0].cost;
    struct plot plot = {svg, most, 1};
    for (unsigned cores = 1; cores <= most; cores++)
        plot.speedup = fmax(plot.speedup, 1.1 * alone / scaling_cost(&scaling, cores));

    svg_begin(svg, WIDTH, HEIGHT, LEFT, "Speed-up");
    draw_command(svg, profile->command);
    draw_axes(&plot);
    const double perfect = fmin(plot.cores, plot.speedup);
    svg_emit(svg, "<path d='M%d %dL%.1f %.1f' stroke='#8c959f' stroke-dasharray='5 4'/>\n", LEFT,
             BOTTOM, x_of(&plot, perfect), y_of(&plot, perfect));
    svg_emit(svg, "<polyline fill='none' stroke='#0072b2' stroke-width='2' points='");
    for (unsigned cores = 1; cores <= most; cores++)
        svg_emit(svg, "%.1f,%.1f ", x_of(&plot, cores),
                 y_of(&plot, alone / scaling_cost(&scaling, cores)));
    svg_emit(svg, "'/>\n");
    for (unsigned i = 0; i < profile->count; i++)
        svg_emit(svg, "<circle cx='%.1f' cy='%.1f' r='4' fill='#0072b2'/>\n",
                 x_of(&plot, profile->points[i].cores), y_of(&plot, profile_speedup(profile, i)));
    svg_emit(svg, "</svg>\n");
}
