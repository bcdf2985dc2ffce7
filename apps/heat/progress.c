#include "progress.h"

#include <glib.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR = 30 };

double seconds_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

struct progress_bar progress_begin(const struct plate *plate)
{
    return (struct progress_bar){
        .visible = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
        .first_step = plate->steps_done,
        .began = seconds_now(),
    };
}

static int terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void progress_update(struct progress_bar *progress, const struct plate *plate)
{
    double now = seconds_now();
    if (!progress->visible || now - progress->drawn < 0.1)
        return;
    progress->drawn = now;

    char bar[BAR + 1] = "";
    for (unsigned long i = 0; i < BAR; i++)
        bar[i] = i < BAR * plate->steps_done / plate->steps ? '#' : '.';
    double each = (now - progress->began) / (double)(plate->steps_done - progress->first_step);
    unsigned cores = claim_cores(claim_current());
    g_autofree char *line = g_strdup_printf(
        "[%s] step %lu of %lu, %u core%s, %.0f s left", bar, plate->steps_done, plate->steps, cores,
        cores == 1 ? "" : "s", each * (double)(plate->steps - plate->steps_done));
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K", terminal_columns() - 1, line);
}

void progress_end(const struct progress_bar *progress)
{
    if (progress->visible)
        fputs("\r\033[K", stderr);
}
