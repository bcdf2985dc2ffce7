#include "apps/claims/report.h"

#include "apps/claims/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 4096, MOST_NAME_COLUMNS = 32, MOST_CORES_COLUMNS = 24 };

struct widths {
    unsigned user, program, cores;
};

__attribute__((format(printf, 3, 4))) static void say(struct page *page, unsigned ink,
                                                      const char *format, ...)
{
    char raw[LINE_SIZE], shown[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    page->put(page, ink, text_escape(raw, shown, sizeof shown));
}

static void end_line(struct page *page)
{
    page->put(page, INK_PLAIN, "\n");
}

/* printf() pads by bytes, not by columns. */
static void say_padded(struct page *page, unsigned ink, const char *raw, unsigned width)
{
    char shown[NAME_SIZE];
    text_escape(raw, shown, sizeof shown);
    shown[text_fitting(shown, width)] = '\0';
    say(page, ink, "%s%*s", shown, (int)(width + 2 - text_columns(shown)), "");
}

static char letter_of(unsigned process)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (process < sizeof letters - 1)
        return letters[process];
    return '#';
}

static void report_totals(struct page *page, const struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    say(page, INK_PLAIN, "Manager %d at %s%s", snapshot->manager, snapshot->address,
        snapshot->simulated ? ", for a simulated machine" : "");
    end_line(page);
    say(page, INK_PLAIN, "%u core%s on %u tile%s: %u held, %.1f used, %u free",
        snapshot->core_count, plural(snapshot->core_count), snapshot->tile_count,
        plural(snapshot->tile_count), survey->held, survey->used, survey->free);
    if (survey->lent)
        say(page, INK_PLAIN, ", %u on loan", survey->lent);
    if (survey->reserved)
        say(page, INK_PLAIN, ", %u reserved", survey->reserved);
    end_line(page);
}

static void report_core(struct page *page, const struct survey *survey, unsigned core)
{
    const struct seen_core *seen = &survey->snapshot.cores[core];
    if (seen->claim == SEEN_FREE) {
        page->put(page, INK_FAINT, seen->reserved ? "-" : ".");
        return;
    }
    unsigned process = survey->claims[seen->claim].mark;
    page->put(page, INK_PROCESS + process, (char[]){letter_of(process), '\0'});
}

/* Of the tile whose cores begin at `first` in tile_order. */
static unsigned tile_size(const struct survey *survey, unsigned tile, unsigned first)
{
    unsigned end = first;
    while (end < survey->snapshot.core_count &&
           survey->snapshot.cores[survey->tile_order[end]].tile == tile)
        end++;
    return end - first;
}

/* A letter for each core, with as many tiles on a line as fit. */
static void report_map(struct page *page, const struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    int digits = snprintf(NULL, 0, "%u", snapshot->tile_count - 1);
    unsigned label = (unsigned)digits + (unsigned)strlen("tile  "), gap = 3, column = 0;
    for (unsigned tile = 0, next = 0; tile < snapshot->tile_count; tile++) {
        const unsigned size = tile_size(survey, tile, next);
        if (column && column + gap + label + size > page->width) {
            end_line(page);
            column = 0;
        }
        say(page, INK_FAINT, "%*stile %*u ", column ? (int)gap : 0, "", digits, tile);
        column += label + (column ? gap : 0);
        for (unsigned i = 0; i < size; i++) {
            if (column++ >= page->width) {
                end_line(page);
                say(page, INK_PLAIN, "%*s", (int)label, "");
                column = label + 1;
            }
            report_core(page, survey, survey->tile_order[next++]);
        }
    }
    end_line(page);
}

static void widen(unsigned *width, const char *raw)
{
    char shown[NAME_SIZE];
    unsigned columns = text_columns(text_escape(raw, shown, sizeof shown));
    if (columns > *width)
        *width = columns < MOST_NAME_COLUMNS ? columns : MOST_NAME_COLUMNS;
}

static void write_cores(const unsigned *cores, unsigned count, char out[MOST_CORES_COLUMNS])
{
    if (count > 0)
        text_ranges(cores, count, out, MOST_CORES_COLUMNS);
    else
        (void)snprintf(out, MOST_CORES_COLUMNS, "none");
}

/* A line of the table: one claim, with the parts that all ranks on this host have of it. */
struct report_row {
    unsigned ranks, held, lent, borrowed;
    double used; /* negative if unknown */
    char cores[MOST_CORES_COLUMNS];
};

static bool is_part_of(const struct snapshot *snapshot, unsigned index, unsigned first)
{
    const struct seen_claim *a = &snapshot->claims[index], *b = &snapshot->claims[first];
    return index == first || (claims_share_job(a, b) && a->part.claim == b->part.claim);
}

static void list_job_cores(const struct snapshot *snapshot, unsigned first, char *out)
{
    static unsigned cores[MACHINE_MAX_CPUS];
    unsigned count = 0;
    for (unsigned core = 0; core < snapshot->core_count && count < MACHINE_MAX_CPUS; core++) {
        const struct seen_core *seen = &snapshot->cores[core];
        bool has = seen->claim != SEEN_FREE && is_part_of(snapshot, (unsigned)seen->claim, first);
        for (unsigned i = 0; i < seen->lender_count; i++)
            has |= is_part_of(snapshot, seen->lenders[i], first);
        if (has)
            cores[count++] = core;
    }
    write_cores(cores, count, out);
}

/* False if an earlier row has the claim. */
static bool fill_row(const struct survey *survey, unsigned index, struct report_row *row)
{
    const struct snapshot *snapshot = &survey->snapshot;
    const bool is_of_job = snapshot->claims[index].part.ranks > 0;
    *row = (struct report_row){.used = -1};
    for (unsigned i = is_of_job ? 0 : index; i < (is_of_job ? survey->claim_count : index + 1);
         i++) {
        const struct surveyed_claim *claim = &survey->claims[i];
        if (!is_part_of(snapshot, i, index))
            continue;
        if (i < index)
            return false;
        row->ranks++;
        row->held += claim->core_count;
        row->lent += snapshot->claims[i].lent_count;
        row->borrowed += snapshot->claims[i].borrowed_count;
        if (claim->leads_process && claim->cores_used >= 0)
            row->used = claim->cores_used + (row->used > 0 ? row->used : 0);
    }
    if (row->ranks > 1)
        list_job_cores(snapshot, index, row->cores);
    else
        write_cores(survey->claims[index].cores, survey->claims[index].core_count, row->cores);
    return true;
}

static struct widths measure(const struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    struct widths widths = {sizeof "USER" - 1, sizeof "PROGRAM" - 1, sizeof "CORES" - 1};
    for (unsigned i = 0; i < snapshot->claim_count + snapshot->waiter_count; i++) {
        bool holds = i < snapshot->claim_count;
        const struct seen_process *process =
            holds ? &snapshot->claims[i].process
                  : &snapshot->waiters[i - snapshot->claim_count].process;
        struct report_row row;
        widen(&widths.user, text_user(process->user));
        widen(&widths.program, process->name);
        if (holds && fill_row(survey, i, &row))
            widen(&widths.cores, row.cores);
    }
    for (unsigned i = 0; i < snapshot->command_count; i++) {
        widen(&widths.user, text_user(snapshot->commands[i].process.user));
        widen(&widths.program, snapshot->commands[i].process.name);
        widen(&widths.cores, snapshot->commands[i].cpus);
    }
    return widths;
}

static void report_process_heading(struct page *page, struct widths widths)
{
    end_line(page);
    say(page, INK_HEADING, "  %7s  %-*s  %-*s  ", "PID", (int)widths.user, "USER",
        (int)widths.program, "PROGRAM");
}

static void report_process(struct page *page, const struct seen_process *process,
                           struct widths widths)
{
    say(page, INK_PLAIN, " %7d  ", process->pid);
    say_padded(page, INK_PLAIN, text_user(process->user), widths.user);
    say_padded(page, INK_PLAIN, process->name, widths.program);
}

/* A measured curve may have a point for each core of the machine. Its first few and its last are
 * enough here. */
static void report_constraint(struct page *page, const char *text)
{
    enum { FIRST_POINTS = 6 };
    for (const char *curve; (curve = strstr(text, "curve(")) != NULL;) {
        const char *end = curve + strcspn(curve, ")"), *cut = end, *last = end;
        unsigned points = 1;
        for (const char *each = curve; each < end; each++)
            if (*each == ',') {
                cut = points++ == FIRST_POINTS ? each : cut;
                last = each + 1;
            }
        const bool is_long = points > 2 * FIRST_POINTS;
        say(page, INK_PLAIN, "%.*s", (int)((is_long ? cut : end) - text), text);
        if (is_long)
            say(page, INK_PLAIN, ",... %.*s on %u cores", (int)(end - last), last, points);
        text = end;
    }
    say(page, INK_PLAIN, "%s", text);
}

static void report_terms(struct page *page, const struct seen_process *process,
                         const char *constraint)
{
    if (process->stopped)
        say(page, INK_HEADING, "[stopped] ");
    if (process->absent)
        say(page, INK_HEADING, "[not yet reconnected] ");
    report_constraint(page, constraint);
    end_line(page);
}

static void report_claims(struct page *page, const struct survey *survey, struct widths widths)
{
    report_process_heading(page, widths);
    say(page, INK_HEADING, "HELD   USED  %-*s  %6s  CONSTRAINT", (int)widths.cores, "CORES", "AGE");
    end_line(page);
    for (unsigned i = 0; i < survey->claim_count; i++) {
        const struct seen_claim *seen = &survey->snapshot.claims[i];
        const struct surveyed_claim *claim = &survey->claims[i];
        struct report_row row;
        if (!fill_row(survey, i, &row))
            continue;
        char used[BRIEF_SIZE] = "", age[BRIEF_SIZE];
        if (row.used >= 0)
            (void)snprintf(used, sizeof used, "%.1f", row.used);
        say(page, INK_PROCESS + claim->mark, "%c", letter_of(claim->mark));
        report_process(page, &seen->process, widths);
        say(page, INK_PLAIN, "%4u %6s  %-*s  %6s  ", row.held, used, (int)widths.cores, row.cores,
            text_duration(seen->age_ns, age));
        if (seen->revoked)
            say(page, INK_HEADING, "[revoked] ");
        if (row.borrowed)
            say(page, INK_HEADING, "[borrows %u] ", row.borrowed);
        if (row.lent)
            say(page, INK_HEADING, "[lends %u] ", row.lent);
        const struct job_part *part = &seen->part;
        if (part->ranks > 0)
            say(page, INK_HEADING, "[job %s, %u of its %u ranks] ", part->job, row.ranks,
                part->ranks);
        report_terms(page, &seen->process, part->ranks > 0 ? part->constraint : seen->constraint);
    }
}

static void report_shared(struct page *page, const struct snapshot *snapshot, struct widths widths)
{
    report_process_heading(page, widths);
    say(page, INK_HEADING, "RUNS   USED  %-*s  %6s  SHARED", (int)widths.cores, "CPUS", "AGE");
    end_line(page);
    for (unsigned i = 0; i < snapshot->command_count; i++) {
        const struct seen_command *seen = &snapshot->commands[i];
        const unsigned threads = seen->team_threads + seen->other_threads;
        char used[BRIEF_SIZE] = "", age[BRIEF_SIZE];
        if (seen->cpus_used >= 0)
            (void)snprintf(used, sizeof used, "%.1f", seen->cpus_used);
        say(page, INK_PLAIN, " ");
        report_process(page, &seen->process, widths);
        say(page, INK_PLAIN, "%4u %6s  %-*s  %6s  %s", threads, used, (int)widths.cores, seen->cpus,
            text_duration(seen->age_ns, age),
            seen->paused             ? "team, awaits its turn"
            : seen->team_threads > 0 ? "team"
            : threads > 0            ? "running"
                                     : "idle");
        if (seen->bound[0] != '\0')
            say(page, INK_PLAIN, ", within ");
        report_terms(page, &seen->process, seen->bound);
    }
}

static void report_waiters(struct page *page, const struct snapshot *snapshot, struct widths widths)
{
    report_process_heading(page, widths);
    say(page, INK_HEADING, "WAITING  CONSTRAINT");
    end_line(page);
    for (unsigned i = 0; i < snapshot->waiter_count; i++) {
        const struct seen_waiter *waiter = &snapshot->waiters[i];
        char waited[BRIEF_SIZE];
        say(page, INK_PLAIN, " ");
        report_process(page, &waiter->process, widths);
        say(page, INK_PLAIN, "%7s  ", text_duration(waiter->waited_ns, waited));
        report_terms(page, &waiter->process, waiter->constraint);
    }
}

void report_survey(struct page *page, const struct survey *survey)
{
    if (!survey->has_manager) {
        say(page, INK_PLAIN, "%s", claim_error());
        end_line(page);
        return;
    }
    report_totals(page, survey);
    end_line(page);
    report_map(page, survey);
    struct widths widths = measure(survey);
    if (survey->claim_count)
        report_claims(page, survey, widths);
    if (survey->snapshot.command_count)
        report_shared(page, &survey->snapshot, widths);
    if (survey->snapshot.waiter_count)
        report_waiters(page, &survey->snapshot, widths);
}
