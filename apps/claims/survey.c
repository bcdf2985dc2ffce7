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

static double cores_used_since(const struct survey *last, const struct surveyed_claim *claim,
                               int64_t now_ns)
{
    for (unsigned i = 0; i < last->claim_count; i++) {
        const struct surveyed_claim *before = &last->claims[i];
        if (before->leads_process && before->pid == claim->pid && before->cpu_ns >= 0 &&
            claim->cpu_ns >= before->cpu_ns)
            return (double)(claim->cpu_ns - before->cpu_ns) / (double)(now_ns - last->time_ns);
    }
    return -1;
}

static void measure_use(struct survey *survey, const struct survey *last)
{
    const struct seen_claim *seen = survey->snapshot.claims;
    survey->time_ns = clock_now_ns();
    survey->used = 0;
    for (unsigned i = 0, processes = 0; i < survey->claim_count; i++) {
        struct surveyed_claim *claim = &survey->claims[i];
        claim->pid = seen[i].process.pid;
        claim->leads_process = i == 0 || seen[i - 1].process.pid != claim->pid;
        processes += claim->leads_process;
        claim->process = processes - 1;
        if (!claim->leads_process)
            continue;
        claim->cpu_ns = cpu_time_ns(claim->pid);
        claim->cores_used = cores_used_since(last, claim, survey->time_ns);
        survey->used += claim->cores_used > 0 ? claim->cores_used : 0;
    }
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

static claim_status digest(struct survey *survey)
{
    struct survey last = *survey;
    survey->claim_count = survey->snapshot.claim_count;
    survey->claims = calloc((size_t)survey->claim_count + 1, sizeof *survey->claims);
    survey->core_lists = calloc(survey->snapshot.core_count, sizeof *survey->core_lists);
    survey->has_manager = survey->claims && survey->core_lists;
    if (survey->has_manager) {
        list_cores(survey);
        measure_use(survey, &last);
    } else {
        survey->claim_count = 0;
    }
    free(last.claims);
    free(last.core_lists);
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
    free(survey->claims);
    free(survey->core_lists);
}
