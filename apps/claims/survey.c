#include "apps/claims/survey.h"

#include "base/error.h"
#include "os-shim/sleep.h"

#include <stdlib.h>
#include <time.h>

static int64_t cpu_time_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return -1;
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static int by_pid(const void *left, const void *right)
{
    const pid_t a = ((const struct cpu_sample *)left)->pid,
                b = ((const struct cpu_sample *)right)->pid;
    return (a > b) - (a < b);
}

static double cores_used_since(const struct survey *last, const struct cpu_sample *sample,
                               int64_t now_ns)
{
    const struct cpu_sample *before =
        last->sample_count
            ? bsearch(sample, last->samples, last->sample_count, sizeof *sample, by_pid)
            : NULL;
    if (!before || before->cpu_ns < 0 || sample->cpu_ns < before->cpu_ns)
        return -1;
    return (double)(sample->cpu_ns - before->cpu_ns) / (double)(now_ns - last->time_ns);
}

static void measure_use(struct survey *survey, const struct survey *last)
{
    const struct seen_claim *seen = survey->snapshot.claims;
    survey->time_ns = clock_now_ns();
    survey->used = 0;
    for (unsigned i = 0; i < survey->claim_count; i++) {
        struct surveyed_claim *claim = &survey->claims[i];
        const pid_t pid = seen[i].process.pid;
        claim->leads_process = i == 0 || seen[i - 1].process.pid != pid;
        if (claim->leads_process) {
            struct cpu_sample *sample = &survey->samples[survey->sample_count++];
            *sample = (struct cpu_sample){pid, cpu_time_ns(pid)};
            claim->cores_used = cores_used_since(last, sample, survey->time_ns);
            survey->used += claim->cores_used > 0 ? claim->cores_used : 0;
        }
        claim->process = survey->sample_count - 1;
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

static void list_cores(struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    survey->held = survey->reserved = 0;
    for (unsigned core = 0; core < snapshot->core_count; core++) {
        if (snapshot->cores[core].claim != SEEN_FREE)
            survey->claims[snapshot->cores[core].claim].core_count++;
        else
            survey->reserved += snapshot->cores[core].reserved;
    }
    for (unsigned i = 0; i < survey->claim_count; i++) {
        survey->held += survey->claims[i].core_count;
        survey->claims[i].cores = survey->core_lists + survey->held;
    }
    for (unsigned core = snapshot->core_count; core-- > 0;)
        if (snapshot->cores[core].claim != SEEN_FREE) {
            const unsigned *slot = --survey->claims[snapshot->cores[core].claim].cores;
            survey->core_lists[slot - survey->core_lists] = core;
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
    survey->core_lists = calloc(survey->snapshot.core_count, sizeof *survey->core_lists);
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

claim_status survey_take(struct survey *survey)
{
    survey->has_manager = false;
    claim_status status = survey->observer ? CLAIM_OK : observer_open(false, &survey->observer);
    if (status != CLAIM_OK || !survey->observer)
        return status;
    status = observer_snapshot(survey->observer, &survey->snapshot);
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
