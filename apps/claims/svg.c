#include "apps/claims/svg.h"

#include "apps/claims/text.h"

#include <math.h>
#include <stdarg.h>

void svg_emit(FILE *svg, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(svg, format, arguments);
    va_end(arguments);
}

void svg_text(FILE *svg, const char *text, unsigned columns)
{
    size_t length = text_fitting(text, columns);
    for (size_t i = 0; i < length; i++)
        svg_emit(svg, text[i] == '<' || text[i] == '>' || text[i] == '&' ? "&#%d;" : "%c", text[i]);
    if (text[length])
        svg_emit(svg, "...");
}

void svg_begin(FILE *svg, int width, int height, int left, const char *heading)
{
    svg_emit(svg,
             "<?xml version='1.0' encoding='UTF-8'?>\n"
             "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
             "font-family='Helvetica, Arial, sans-serif' font-size='13' fill='#57606a'>\n"
             "<title>%s</title>\n<rect width='100%%' height='100%%' fill='#fff'/>\n"
             "<text x='%d' y='30' font-size='17' font-weight='bold' fill='#1f2328'>%s</text>\n",
             width, height, width, height, heading, left, heading);
}

double svg_tick_step(double length)
{
    double power = pow(10, floor(log10(length)) - 1), steps = length / power;
    return power * (steps <= 10 ? 1 : steps <= 20 ? 2 : steps <= 50 ? 5 : 10);
}
