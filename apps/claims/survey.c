#include "apps/claims/survey.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Time enough for a process to report its CPU time to the manager. */
enum { REPORT_MICROSECONDS = 20000 };

static int by_pid(const void *left, const void *right)
{
    const pid_t a = ((const struct cpu_sample *)left)->pid,
                b = ((const struct cpu_sample *)right)->pid;
    return (a > b) - (a < b);
}

static double cores_used_since(const struct survey *last, const struct cpu_sample *sample)
{
    const struct cpu_sample *before =
        last->sample_count
            ? bsearch(sample, last->samples, last->sample_count, sizeof *sample, by_pid)
            : NULL;
    if (!before || before->cpu_ns < 0 || sample->cpu_ns < before->cpu_ns ||
        sample->time_ns <= before->time_ns)
        return -1;
    return (double)(sample->cpu_ns - before->cpu_ns) / (double)(sample->time_ns - before->time_ns);
}

bool claims_share_job(const struct seen_claim *a, const struct seen_claim *b)
{
    return a->part.ranks > 0 && b->part.ranks > 0 && a->process.user == b->process.user &&
           strcmp(a->part.job, b->part.job) == 0;
}

static unsigned mark_of(const struct survey *survey, unsigned index)
{
    const struct seen_claim *seen = survey->snapshot.claims;
    for (unsigned i = 0; seen[index].part.ranks > 0 && i < index; i++)
        if (claims_share_job(&seen[i], &seen[index]))
            return survey->claims[i].mark;
    return survey->claims[index].process;
}

static void measure_use(struct survey *survey, const struct survey *last)
{
    const struct seen_claim *seen = survey->snapshot.claims;
    survey->used = 0;
    for (unsigned i = 0; i < survey->claim_count; i++) {
        struct surveyed_claim *claim = &survey->claims[i];
        const pid_t pid = seen[i].process.pid;
        claim->leads_process = i == 0 || seen[i - 1].process.pid != pid;
        if (claim->leads_process) {
            struct cpu_sample *sample = &survey->samples[survey->sample_count++];
            *sample = (struct cpu_sample){pid, seen[i].cpu_ns, seen[i].sampled_at};
            claim->cores_used = cores_used_since(last, sample);
            survey->used += claim->cores_used > 0 ? claim->cores_used : 0;
        }
        claim->process = survey->sample_count - 1;
        claim->mark = mark_of(survey, i);
    }
    for (unsigned i = 0; i < survey->snapshot.command_count; i++)
        if (survey->snapshot.commands[i].cpus_used > 0)
            survey->used += survey->snapshot.commands[i].cpus_used;
    qsort(survey->samples, survey->sample_count, sizeof *survey->samples, by_pid);
}

static int by_tile(const void *left, const void *right, void *cores)
{
    const struct seen_core *seen = cores;
    const unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;
    return seen[a].tile != seen[b].tile
               ? (seen[a].tile > seen[b].tile) - (seen[a].tile < seen[b].tile)
               : (a > b) - (a < b);
}

static void order_by_tile(struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    for (unsigned core = 0; core < snapshot->core_count; core++)
        survey->tile_order[core] = core;
    qsort_r(survey->tile_order, snapshot->core_count, sizeof *survey->tile_order, by_tile,
            (void *)snapshot->cores);
}

static void list_core(struct survey *survey, unsigned claim, unsigned core)
{
    struct surveyed_claim *entry = &survey->claims[claim];
    survey->core_lists[entry->cores - survey->core_lists + entry->core_count++] = core;
}

static void list_cores(struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    for (unsigned i = 0, listed = 0; i < survey->claim_count; i++) {
        survey->claims[i].cores = survey->core_lists + listed;
        listed += snapshot->claims[i].core_count;
    }
    survey->held = survey->lent = survey->reserved = 0;
    for (unsigned core = 0; core < snapshot->core_count; core++) {
        const struct seen_core *seen = &snapshot->cores[core];
        survey->reserved += seen->claim == SEEN_FREE && seen->reserved;
        if (seen->claim == SEEN_FREE)
            continue;
        survey->held++;
        survey->lent += seen->lender_count > 0;
        list_core(survey, (unsigned)seen->claim, core);
        for (unsigned i = 0; i < seen->lender_count; i++)
            list_core(survey, seen->lenders[i], core);
    }
    survey->free = snapshot->core_count - survey->held - survey->reserved;
}

static void free_lists(const struct survey *survey)
{
    free(survey->claims);
    free(survey->samples);
    free(survey->core_lists);
    free(survey->tile_order);
}

static claim_status digest(struct survey *survey)
{
    struct survey last = *survey;
    survey->claim_count = survey->snapshot.claim_count;
    survey->claims = calloc((size_t)survey->claim_count + 1, sizeof *survey->claims);
    survey->core_lists =
        calloc((size_t)survey->snapshot.core_count * (MOST_LOANS + 1), sizeof *survey->core_lists);
    survey->tile_order = calloc(survey->snapshot.core_count, sizeof *survey->tile_order);
    survey->samples = calloc((size_t)survey->claim_count + 1, sizeof *survey->samples);
    survey->sample_count = 0;
    survey->has_manager =
        survey->claims && survey->core_lists && survey->tile_order && survey->samples;
    if (survey->has_manager) {
        order_by_tile(survey);
        list_cores(survey);
        measure_use(survey, &last);
    } else {
        survey->claim_count = 0;
    }
    free_lists(&last);
    return survey->has_manager ? CLAIM_OK : FAIL_NO_MEMORY("the list of claims");
}

static bool awaits_reports(const struct snapshot *snapshot)
{
    for (unsigned i = 0; i < snapshot->claim_count; i++)
        if (snapshot->claims[i].reports)
            return true;
    return false;
}

claim_status survey_take(struct survey *survey)
{
    survey->has_manager = false;
    claim_status status = survey->observer ? CLAIM_OK : observer_open(false, &survey->observer);
    if (status != CLAIM_OK || !survey->observer)
        return status;
    status = observer_snapshot(survey->observer, &survey->snapshot);
    if (status == CLAIM_OK && awaits_reports(&survey->snapshot)) {
        usleep(REPORT_MICROSECONDS);
        status = observer_snapshot(survey->observer, &survey->snapshot);
    }
    return status == CLAIM_OK ? digest(survey) : status;
}

void survey_hang_up(struct survey *survey)
{
    if (survey->observer)
        observer_close(survey->observer);
    survey->observer = NULL;
}

void survey_finish(struct survey *survey)
{
    survey_hang_up(survey);
    free_lists(survey);
}
