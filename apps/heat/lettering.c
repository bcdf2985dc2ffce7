#include "lettering.h"

#include "failure.h"

#include <fontconfig/fontconfig.h>
#include <math.h>
#include <pango/pangocairo.h>

static const double letter_size = 14e-3; /* Metres to the em. */
static const double least_margin = 8e-3;
enum { EM = 256 }; /* In the layout's units, which are fine enough for curves to look smooth. */

/* One spelling for text that reads the same: composed accents, plain spaces and line ends. */
static claim_status tidy(const char *text, char **out)
{
    g_autofree char *composed =
        g_utf8_validate(text, -1, NULL) ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC) : NULL;
    if (!composed)
        return failure(CLAIM_INVALID, "the text is not UTF-8");
    long length = g_utf8_strlen(composed, -1);
    if (length > LETTERING_MAX_CHARACTERS)
        return failure(CLAIM_INVALID, "the text has %ld characters, and the limit is %d", length,
                       LETTERING_MAX_CHARACTERS);

    g_autoptr(GString) plain = g_string_new("");
    for (const char *at = composed; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '\r' || c == '\n')
            g_string_append(plain, c == '\r' && at[1] == '\n' ? "" : "\n");
        else if (c == '\t' || g_unichar_type(c) == G_UNICODE_SPACE_SEPARATOR)
            g_string_append_c(plain, ' ');
        else if (g_unichar_iscntrl(c))
            return failure(CLAIM_INVALID, "the text has the control character U+%04X", c);
        else if (c != 0xFEFF) /* A byte order mark. */
            g_string_append_unichar(plain, c);
    }
    *out = g_strdup(g_strstrip(plain->str));
    return CLAIM_OK;
}

static PangoLayout *lay_out(cairo_t *cairo, const char *text)
{
    /* Hinting would make the outlines depend on the desktop's settings. */
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_set_font_options(cairo, options);
    cairo_font_options_destroy(options);

    PangoLayout *layout = pango_cairo_create_layout(cairo);
    g_autoptr(PangoFontDescription) font = pango_font_description_from_string("Sans Bold");
    pango_font_description_set_absolute_size(font, EM * PANGO_SCALE);
    pango_layout_set_font_description(layout, font);
    pango_layout_set_text(layout, text, -1);
    pango_layout_set_alignment(layout, PANGO_ALIGN_CENTER);

    /* Wrap long text into about a square. */
    double ems = fmax(8, sqrt((double)g_utf8_strlen(text, -1)));
    pango_layout_set_width(layout, (int)(ems * EM * PANGO_SCALE));
    pango_layout_set_wrap(layout, PANGO_WRAP_WORD_CHAR);
    return layout;
}

/* A glyph may be missing, or be a picture, as a colour emoji is. */
static bool can_engrave(cairo_t *cairo, PangoFont *font, PangoGlyphInfo glyph)
{
    if (glyph.glyph == PANGO_GLYPH_EMPTY)
        return true;
    if (!font || glyph.glyph & PANGO_GLYPH_UNKNOWN_FLAG)
        return false;
    PangoRectangle ink;
    pango_font_get_glyph_extents(font, glyph.glyph, &ink, NULL);
    pango_cairo_glyph_string_path(cairo, font,
                                  &(PangoGlyphString){.num_glyphs = 1, .glyphs = &glyph});
    double left;
    double right;
    cairo_path_extents(cairo, &left, NULL, &right, NULL);
    cairo_new_path(cairo);
    return left < right || ink.width == 0;
}

static claim_status check_glyphs(cairo_t *cairo, PangoLayout *layout)
{
    const char *text = pango_layout_get_text(layout);
    g_autoptr(PangoLayoutIter) runs = pango_layout_get_iter(layout);
    do {
        const PangoGlyphItem *run = pango_layout_iter_get_run_readonly(runs);
        for (int i = 0; run && i < run->glyphs->num_glyphs; i++) {
            const char *character = text + run->item->offset + run->glyphs->log_clusters[i];
            if (!can_engrave(cairo, run->item->analysis.font, run->glyphs->glyphs[i]))
                return failure(CLAIM_INVALID,
                               "no installed font has an outline for U+%04X; install one that "
                               "does, such as Noto",
                               g_utf8_get_char(character));
        }
    } while (pango_layout_iter_next_run(runs));
    return CLAIM_OK;
}

static void add_stroke(GArray *strokes, struct path_point from, struct path_point to)
{
    double start = strokes->len ? g_array_index(strokes, struct stroke, strokes->len - 1).end : 0;
    double dx = to.x - from.x;
    double dy = to.y - from.y;
    struct stroke stroke = {from, to, start, start + sqrt(dx * dx + dy * dy)};
    if (stroke.end > start)
        g_array_append_val(strokes, stroke);
}

/* Turn cairo's current path into strokes. */
static struct toolpath follow_outlines(cairo_t *cairo)
{
    const double scale = letter_size / EM;
    struct path_point low;
    struct path_point high;
    cairo_path_extents(cairo, &low.x, &low.y, &high.x, &high.y);
    double extent = scale * fmax(high.x - low.x, high.y - low.y);
    double side = extent + 2 * fmax(least_margin, extent / 8);
    struct path_point middle = {(low.x + high.x) / 2, (low.y + high.y) / 2};

    GArray *strokes = g_array_new(FALSE, FALSE, sizeof(struct stroke));
    cairo_path_t *outlines = cairo_copy_path_flat(cairo);
    struct path_point first = {0, 0};
    struct path_point pen = first;
    for (int i = 0; i < outlines->num_data; i += outlines->data[i].header.length) {
        cairo_path_data_type_t type = outlines->data[i].header.type;
        struct path_point to = first;
        if (type != CAIRO_PATH_CLOSE_PATH) {
            to.x = side / 2 + scale * (outlines->data[i + 1].point.x - middle.x);
            to.y = side / 2 + scale * (outlines->data[i + 1].point.y - middle.y);
        }
        if (type == CAIRO_PATH_MOVE_TO)
            first = to;
        else
            add_stroke(strokes, pen, to);
        pen = to;
    }
    cairo_path_destroy(outlines);
    size_t count = strokes->len;
    return (struct toolpath){side, (void *)g_array_free(strokes, count == 0), count};
}

static bool any_font(void)
{
    const FcFontSet *fonts = FcConfigGetFonts(NULL, FcSetSystem);
    return fonts && fonts->nfont > 0;
}

claim_status lettering_trace(const char *text, struct toolpath *out)
{
    g_autofree char *plain = NULL;
    claim_status status = tidy(text, &plain);
    if (status != CLAIM_OK)
        return status;
    if (!any_font())
        return failure(CLAIM_INVALID, "no font is installed; install one, such as DejaVu");

    /* Unbounded, because cairo drops glyphs that lie far outside a surface. */
    cairo_surface_t *surface = cairo_recording_surface_create(CAIRO_CONTENT_ALPHA, NULL);
    cairo_t *cairo = cairo_create(surface);
    PangoLayout *layout = lay_out(cairo, plain);
    status = check_glyphs(cairo, layout);
    if (status == CLAIM_OK) {
        pango_cairo_layout_path(cairo, layout);
        *out = follow_outlines(cairo);
        if (out->count == 0)
            status = failure(CLAIM_INVALID, "the text has nothing to engrave");
    }
    g_object_unref(layout);
    cairo_destroy(cairo);
    cairo_surface_destroy(surface);
    return status;
}

void lettering_free(struct toolpath *path)
{
    g_free(path->strokes);
    *path = (struct toolpath){0};
}
