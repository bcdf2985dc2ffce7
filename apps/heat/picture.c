#include "picture.h"

#include "failure.h"

#include <errno.h>
#include <math.h>
#include <pango/pangocairo.h>
#include <string.h>
#include <unistd.h>

enum { BORDER = 36, BAR_HEIGHT = 10, BAR_WIDTH = 480, BAR_TOP = PICTURE_SIDE - BORDER - 26 };

/* The scale is the same in every picture. It is logarithmic above `knee`, to show both the spot
 * and the warmth that is left of the first letters. In kelvin above room temperature. */
static const double knee = 40;
static const double hottest = 1380;
static const double freezing_point = 273.15;

struct colour {
    double red, green, blue;
};

/* From cold steel, through the colours of a thermal camera, to white. */
static const struct colour palette[] = {
    {0.09, 0.10, 0.13}, {0.14, 0.11, 0.29}, {0.33, 0.10, 0.44},
    {0.58, 0.14, 0.42}, {0.82, 0.25, 0.28}, {0.96, 0.48, 0.10},
    {0.99, 0.75, 0.20}, {1.00, 0.95, 0.62}, {1.00, 1.00, 1.00},
};
enum { LAST_COLOUR = G_N_ELEMENTS(palette) - 1 };

static double mix(double a, double b, double share_of_b)
{
    return a + share_of_b * (b - a);
}

/* In [0, 1]. */
static double place_on_scale(double rise)
{
    return fmin(log1p(fmax(rise, 0) / knee) / log1p(hottest / knee), 1);
}

static guint32 pixel_for(double rise, double sheen)
{
    double at = place_on_scale(rise) * LAST_COLOUR;
    int below = MIN((int)at, LAST_COLOUR - 1);
    struct colour a = palette[below];
    struct colour b = palette[below + 1];
    double channels[] = {mix(a.red, b.red, at - below), mix(a.green, b.green, at - below),
                         mix(a.blue, b.blue, at - below)};
    guint32 pixel = 0;
    for (int i = 0; i < 3; i++)
        pixel = pixel << 8 | (guint32)lround(255 * mix(channels[i], 1, sheen));
    return pixel;
}

/* A pixel's centre lies between grid lines `line` and `line + 1`. Lines 0 and size + 1 are the
 * plate's edges. */
struct interpolation {
    size_t line;
    double share;
};

static struct interpolation locate(const struct plate *plate, int pixel)
{
    double at = (pixel + 0.5) / PICTURE_SIDE * (double)(plate->size + 1);
    return (struct interpolation){(size_t)at, at - floor(at)};
}

/* Into size + 2 values, of which the first and the last stay zero. */
static claim_status read_line(const struct plate *plate, size_t line, double *into)
{
    if (line >= 1 && line <= plate->size)
        return claim_array_get(plate->rise, (line - 1) * plate->size, plate->size, into + 1);
    memset(into, 0, (plate->size + 2) * sizeof *into);
    return CLAIM_OK;
}

static claim_status paint_field(const struct plate *plate, cairo_surface_t *surface)
{
    double *upper = g_malloc0(2 * (plate->size + 2) * sizeof *upper);
    double *lower = upper + plate->size + 2;
    g_autoptr(GRand) brush = g_rand_new_with_seed(1);
    guint32 *pixels = (void *)cairo_image_surface_get_data(surface);
    claim_status status = CLAIM_OK;
    for (int y = 0; y < PICTURE_SIDE && status == CLAIM_OK; y++) {
        struct interpolation row = locate(plate, y);
        status = read_line(plate, row.line, upper);
        if (status == CLAIM_OK)
            status = read_line(plate, row.line + 1, lower);
        double sheen = g_rand_double_range(brush, 0, 0.02); /* The steel is brushed. */
        for (int x = 0; x < PICTURE_SIDE; x++) {
            struct interpolation column = locate(plate, x);
            double left = mix(upper[column.line], lower[column.line], row.share);
            double right = mix(upper[column.line + 1], lower[column.line + 1], row.share);
            *pixels++ = pixel_for(mix(left, right, column.share), sheen);
        }
        pixels += cairo_image_surface_get_stride(surface) / 4 - PICTURE_SIDE;
    }
    cairo_surface_mark_dirty(surface);
    g_free(upper);
    return status;
}

static void paint_groove(const struct plate *plate, cairo_t *cairo)
{
    const struct toolpath *path = plate->path;
    double engraved = plate_engraved(plate);
    double scale = PICTURE_SIDE / path->side;
    for (size_t i = 0; i < path->count && path->strokes[i].start < engraved; i++) {
        const struct stroke *stroke = &path->strokes[i];
        struct path_point to = stroke->end <= engraved ? stroke->to : toolpath_at(path, engraved);
        if (i == 0 || stroke->from.x != stroke[-1].to.x || stroke->from.y != stroke[-1].to.y)
            cairo_move_to(cairo, scale * stroke->from.x, scale * stroke->from.y);
        cairo_line_to(cairo, scale * to.x, scale * to.y);
    }
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    cairo_set_line_width(cairo, fmax(scale * physics.beam_sigma, 0.75));
    cairo_set_source_rgba(cairo, 1, 0.97, 0.9, 0.75);
    cairo_stroke(cairo);
}

/* Centred under the bars. */
static void paint_label(cairo_t *cairo, double x, const char *text)
{
    g_autoptr(PangoLayout) layout = pango_cairo_create_layout(cairo);
    g_autoptr(PangoFontDescription) font = pango_font_description_from_string("Sans 15px");
    pango_layout_set_font_description(layout, font);
    pango_layout_set_text(layout, text, -1);
    int width;
    pango_layout_get_pixel_size(layout, &width, NULL);
    cairo_move_to(cairo, round(x - width / 2.0), BAR_TOP + BAR_HEIGHT + 6);
    cairo_set_source_rgb(cairo, 0.8, 0.82, 0.86);
    pango_cairo_show_layout(cairo, layout);
}

static void paint_temperature_scale(cairo_t *cairo)
{
    cairo_pattern_t *gradient = cairo_pattern_create_linear(BORDER, 0, BORDER + BAR_WIDTH, 0);
    for (int i = 0; i <= LAST_COLOUR; i++)
        cairo_pattern_add_color_stop_rgb(gradient, (double)i / LAST_COLOUR, palette[i].red,
                                         palette[i].green, palette[i].blue);
    cairo_set_source(cairo, gradient);
    cairo_rectangle(cairo, BORDER, BAR_TOP, BAR_WIDTH, BAR_HEIGHT);
    cairo_fill_preserve(cairo);
    cairo_pattern_destroy(gradient);
    cairo_set_source_rgba(cairo, 1, 1, 1, 0.3);
    cairo_set_line_width(cairo, 1);
    cairo_stroke(cairo);

    static const int marks[] = {20, 50, 100, 200, 400, 800, 1400};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        double rise = marks[i] + freezing_point - physics.room_temperature;
        g_autofree char *text =
            g_strdup_printf(i + 1 < G_N_ELEMENTS(marks) ? "%d" : "%d °C", marks[i]);
        paint_label(cairo, BORDER + BAR_WIDTH * place_on_scale(rise), text);
    }
}

static void paint_ruler(const struct plate *plate, cairo_t *cairo)
{
    double length = pow(10, floor(log10(plate->path->side / 4)));
    double width = length / plate->path->side * PICTURE_SIDE;
    double left = PICTURE_SIDE - BORDER - width;
    g_autofree char *text = g_strdup_printf("%.0f mm", 1000 * length);
    paint_label(cairo, left + width / 2, text);
    cairo_rectangle(cairo, left, BAR_TOP + BAR_HEIGHT - 3, width, 3);
    cairo_fill(cairo);
}

static cairo_status_t append(void *bytes, const unsigned char *data, unsigned length)
{
    g_byte_array_append(bytes, data, length);
    return CAIRO_STATUS_SUCCESS;
}

static claim_status write_png(cairo_surface_t *surface, const char *file)
{
    g_autoptr(GByteArray) png = g_byte_array_new();
    cairo_status_t status = cairo_surface_write_to_png_stream(surface, append, png);
    if (status != CAIRO_STATUS_SUCCESS)
        return failure(CLAIM_FAILED, "cannot make the picture: %s", cairo_status_to_string(status));
    claim_file *draft;
    claim_status saved = claim_file_create(file, CLAIM_FILE_LOCAL, &draft);
    for (size_t done = 0; saved == CLAIM_OK && done < png->len;) {
        const ssize_t written =
            write(claim_file_descriptor(draft), png->data + done, png->len - done);
        if (written < 0 && errno != EINTR)
            saved = failure(CLAIM_SYSTEM, "cannot write %s: %s", file, strerror(errno));
        done += written > 0 ? (size_t)written : 0;
    }
    if (saved == CLAIM_OK)
        saved = claim_file_commit(draft);
    claim_file_close(draft);
    return saved;
}

claim_status picture_save(const struct plate *plate, const char *file)
{
    cairo_surface_t *surface =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, PICTURE_SIDE, PICTURE_SIDE);
    cairo_t *cairo = cairo_create(surface);
    claim_status status = cairo_status(cairo) == CAIRO_STATUS_SUCCESS
                              ? paint_field(plate, surface)
                              : failure(CLAIM_NO_MEMORY, "there is no memory for the picture");
    if (status == CLAIM_OK) {
        paint_groove(plate, cairo);
        paint_temperature_scale(cairo);
        paint_ruler(plate, cairo);
        status = write_png(surface, file);
    }
    cairo_destroy(cairo);
    cairo_surface_destroy(surface);
    return status;
}
