/* A timeline in a few lines of text. */
#include "apps/claims/timeline.h"

#include <inttypes.h>
#include <math.h>

enum { STRIP_COLUMNS = 40, MOST_NAME_COLUMNS = 20 };

static double mean_cores(const struct timeline *timeline, unsigned rank, unsigned from, unsigned to)
{
    double sum = 0, cores[NAMED_HOLDERS + 1];
    for (unsigned lane = 0; lane < timeline->lane_count; lane++)
        for (unsigned column = from; column < to; column++) {
            timeline_read(timeline, lane, column, cores);
            sum += cores[rank];
        }
    return sum / (to - from);
}

/* Bars for the cores that it held, where a full one is `full` cores. */
static void tell_strip(const struct timeline *timeline, unsigned rank, unsigned full, FILE *out)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    enum { TALLEST = sizeof bars / sizeof *bars - 1 };
    for (unsigned i = 0; i < STRIP_COLUMNS; i++) {
        unsigned from = i * timeline->column_count / STRIP_COLUMNS;
        unsigned to = (i + 1) * timeline->column_count / STRIP_COLUMNS;
        double cores = mean_cores(timeline, rank, from, to > from ? to : from + 1);
        long height = lround(fmin(cores / full, 1) * TALLEST);
        (void)fputs(bars[height == 0 && cores > 0 ? 1 : height], out);
    }
}

static void tell_holders(const struct timeline *timeline, FILE *out)
{
    unsigned width = 0, full = 1;
    for (unsigned rank = 0; rank < timeline->named_count; rank++) {
        const struct timeline_holder *holder = timeline->named[rank];
        width = text_columns(holder->name) > width ? text_columns(holder->name) : width;
        full = holder->most_cores > full ? holder->most_cores : full;
    }
    width = width < MOST_NAME_COLUMNS ? width : MOST_NAME_COLUMNS;
    for (unsigned rank = 0; rank < timeline->named_count; rank++) {
        struct timeline_holder holder = *timeline->named[rank];
        holder.name[text_fitting(holder.name, width)] = '\0';
        (void)fprintf(out, "  %s%*s |", holder.name, (int)(width - text_columns(holder.name)), "");
        tell_strip(timeline, rank, full, out);
        (void)fprintf(out, "| up to %u core%s, %" PRIu64 " gained", holder.most_cores,
                      plural(holder.most_cores), holder.gains);
        if (holder.loans > 0)
            (void)fprintf(out, " (%" PRIu64 " on loan)", holder.loans);
        (void)fprintf(out, ", %.2f core-seconds\n", holder.core_seconds);
    }
}

char *timeline_summary(const struct timeline *timeline, char out[NAME_SIZE])
{
    char length[BRIEF_SIZE], loans[NAME_SIZE / 4] = "";
    if (timeline->loans > 0)
        (void)snprintf(loans, sizeof loans, " and %" PRIu64 " loan%s", timeline->loans,
                       plural(timeline->loans));
    (void)snprintf(out, NAME_SIZE,
                   "%u core%s over %s, held %.0f%% of the time, with %" PRIu64
                   " hand-over%s between programs%s",
                   timeline->core_count, plural(timeline->core_count),
                   text_duration(timeline->length_ns, length), 100 * timeline->held_fraction,
                   timeline->handovers, plural(timeline->handovers), loans);
    return out;
}

void timeline_tell(const struct timeline *timeline, FILE *out)
{
    char length[BRIEF_SIZE];
    text_duration(timeline->length_ns, length);
    if (timeline->holder_count == 0) {
        (void)fprintf(out, "In %s no program held a core of this manager.\n", length);
        return;
    }
    char summary[NAME_SIZE];
    (void)fprintf(out, "%s:\n", timeline_summary(timeline, summary));
    tell_holders(timeline, out);
    /* One that was lumped and came back is counted again. */
    uint64_t others = timeline->holder_count - timeline->named_count + timeline->lumped_count;
    if (others)
        (void)fprintf(out, "  and %s%" PRIu64 " more\n", timeline->lumped_count ? "up to " : "",
                      others);
}
