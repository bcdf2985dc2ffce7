#include "tests/runtime/fixture.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void check_that(bool holds, const char *file, int line, const char *condition)
{
    if (holds)
        return;
    char why[400];
    (void)snprintf(why, sizeof why, "%s:%d: %s (last error: %s)", file, line, condition,
                   claim_error());
    claim_fail(CLAIM_FAILED, why);
}

claim_status invade(const char *text, claim_t *out)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status = claim_invade(want, out);
    claim_constraint_free(want);
    return status;
}

claim_status reinvade(claim_t claim, const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status = claim_reinvade(claim, want);
    claim_constraint_free(want);
    return status;
}

claim_status request(claim_t claim, const char *text, claim_change **out)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status = claim_reinvade_request(claim, want, out);
    claim_constraint_free(want);
    return status;
}

claim_status reinvade_with(claim_t claim, const char *text, claim_change_fn *fn, void *arg)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status = claim_reinvade_with(claim, want, fn, arg);
    claim_constraint_free(want);
    return status;
}

claim_status run_in(const char *text, claim_fn *fn, void *arg)
{
    claim_t claim;
    claim_status status = invade(text, &claim);
    if (status != CLAIM_OK)
        return status;
    status = claim_infect(claim, fn, arg, 0);
    const claim_status retreated = claim_retreat(claim);
    return status != CLAIM_OK ? status : retreated;
}

unsigned free_cores(void)
{
    claim_t claim;
    if (invade("cores(1,all) && wait(0s)", &claim) != CLAIM_OK)
        return 0;
    const unsigned cores = claim_cores(claim);
    claim_retreat(claim);
    return cores;
}

void spin_until(const atomic_uint *counter, unsigned value)
{
    while (atomic_load(counter) < value)
        sched_yield();
}

void await_cores(claim_t claim, unsigned cores)
{
    while (claim_cores(claim) != cores)
        sched_yield();
}

atomic_uint *fresh_counter(void)
{
    static atomic_uint counter;
    counter = 0;
    return &counter;
}

bool error_mentions(const char *words)
{
    return strstr(claim_error(), words) != NULL;
}

unsigned thread_count(void)
{
    unsigned count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads != NULL && (entry = readdir(threads)) != NULL;)
        count += entry->d_name[0] != '.';
    if (threads != NULL)
        closedir(threads);
    return count;
}

size_t mapped_bytes(void)
{
    char pages[32] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file != NULL && fgets(pages, sizeof pages, file) != NULL && fclose(file) == 0);
    return strtoul(pages, NULL, 10) * (size_t)getpagesize();
}

void count_one(void *counter)
{
    atomic_fetch_add((atomic_uint *)counter, 1);
}

void do_nothing(void *arg)
{
    (void)arg;
}

void four_cores(void)
{
    simulate_tiles(1, 4);
}

void four_tiles_of_two(void)
{
    simulate_tiles(4, 2);
}
