#include "print.h"
#include "../library/base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum style { LINES, JSON, CSV_NAMES, CSV_VALUES };

struct summary_printer {
    enum style style;
    bool begun;
};

static void print_entry(struct summary_printer *printer, const char *name, const char *value)
{
    if (printer->style == LINES)
        printf("%s%-8s%s", printer->begun ? "\n" : "", name, value);
    else if (printer->style == JSON)
        printf("%s\"%s\": %s", printer->begun ? ", " : "{", name, value);
    else
        printf("%s%s", printer->begun ? "," : "", printer->style == CSV_NAMES ? name : value);
    printer->begun = true;
}

static void print_count(struct summary_printer *printer, const char *name, uint64_t count)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, count);
    print_entry(printer, name, text);
}

static void print_number(struct summary_printer *printer, const char *name, double value)
{
    const bool sayable = printer->style != JSON || isfinite(value);
    print_entry(printer, name, sayable ? describe_number(value).text : "null");
}

static void print_summary(const struct command_job *job, const pfb_pipeline *pipeline, size_t step,
                          enum style style)
{
    struct summary_printer printer = {style, false};
    const pfb_grid grid = pfb_grid_of(pipeline, job->result);
    const pfb_summary *summary = &job->summaries[step];
    if (job->by_step)
        print_count(&printer, "step", pfb_step_number(pipeline, job->result, step));
    if (style == LINES || style == JSON) {
        print_count(&printer, "nx", grid.shape[PFB_X]);
        print_count(&printer, "ny", grid.shape[PFB_Y]);
        print_count(&printer, "nz", grid.shape[PFB_Z]);
    }
    if (!job->by_step && grid.shape[PFB_T] > 1)
        print_count(&printer, "steps", grid.shape[PFB_T]);
    print_number(&printer, "min", summary->min);
    print_number(&printer, "max", summary->max);
    print_number(&printer, "sum", summary->sum);
    print_number(&printer, "mean", summary->mean);
    print_count(&printer, "count", summary->count);
    print_count(&printer, "missing", summary->missing);
    puts(style == JSON ? "}" : "");
}

static void note(uint64_t count, const char *what)
{
    if (count > 0)
        complain("%s: %" PRIu64, what, count);
}

static void print_total(const pfb_summary *summary, pfb_reduction op)
{
    const double totals[] = {[PFB_SUM] = summary->sum,
                             [PFB_MEAN] = summary->mean,
                             [PFB_MIN] = summary->min,
                             [PFB_MAX] = summary->max};
    note(summary->missing, "missing cells that were skipped");
    puts(describe_number(totals[op]).text);
}

void job_print(const struct command_job *job, const pfb_pipeline *pipeline)
{
    const struct pfb_command *command = job->command;
    note(pfb_skipped(pipeline, job->first_reduction), "missing cells that were skipped");
    if (job->summaries == NULL) {
        note(job->missing, "missing cells in the result");
    } else if (job->by_step) {
        if (!command->json)
            print_summary(job, pipeline, 0, CSV_NAMES);
        for (size_t step = 0; step < pfb_grid_of(pipeline, job->result).shape[PFB_T]; step++)
            print_summary(job, pipeline, step, command->json ? JSON : CSV_VALUES);
    } else if (is_total(command) && !command->json) {
        print_total(job->summaries, command->verb->op);
    } else {
        print_summary(job, pipeline, 0, command->json ? JSON : LINES);
    }
}
