/* Usage: checkpoint-claims save|restore|steps MIB FOLDER
 *
 * `save` and `restore` time that call, on one core of each rank. `steps` is a job for recover.py:
 * it prints the last rank's process id after each step, and ends after one if it was restored. */
#include "claimed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fill(const claim_part *piece, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < piece->count[0]; i++)
        ((uint64_t *)piece->data)[i] = piece->first[0] + i;
}

static claim_named_array create(size_t size, bool filled)
{
    const claim_array_spec spec = {.type = CLAIM_U64, .dims = 1, .shape = {size}};
    claim_named_array named = {.name = "u"};
    BENCH_OK(claim_array_create(claim_current(), &spec, &named.array));
    if (filled)
        BENCH_OK(claim_array_for(1, &named.array, fill, NULL, 0));
    return named;
}

static void check(claim_array array, size_t size)
{
    uint64_t sum = 0;
    BENCH_OK(claim_array_reduce(array, CLAIM_SUM, &sum));
    bench_require(sum == size / 2 * (size - 1), "the array is wrong");
}

static void note_pid(void *pid)
{
    *(pid_t *)pid = getpid();
}

static void take_steps(size_t size, const char *path)
{
    const claim_named_array named = create(size, false);
    const claim_state state = {"bench", &named, 1, NULL, 0};
    bool found = false;
    BENCH_OK(claim_restore(path, &state, &found));
    if (!found) {
        BENCH_OK(claim_array_for(1, &named.array, fill, NULL, 0));
        BENCH_OK(claim_checkpoint(path, &state));
    }
    const claim_place last = claim_nth_place(claim_current(), claim_places(claim_current()) - 1);
    do {
        pid_t pid = 0;
        check(named.array, size);
        BENCH_OK(claim_at(last, note_pid, &pid, sizeof pid));
        printf("%s %d\n", found ? "restored" : "fresh", pid);
        (void)fflush(stdout);
    } while (!found);
}

static void time_call(size_t size, const char *path, bool restores)
{
    claim_named_array named = create(size, true);
    const claim_state state = {"bench", &named, 1, NULL, 0};
    double began = bench_now();
    BENCH_OK(claim_checkpoint(path, &state));
    if (restores) {
        BENCH_OK(claim_array_destroy(named.array));
        began = bench_now();
        named = create(size, false);
        BENCH_OK(claim_restore(path, &state, NULL));
    }
    bench_report("cost", 1e3 * (bench_now() - began));
    check(named.array, size);
}

static int app(int argc, char **argv)
{
    const size_t size = ((size_t)bench_argument(argc, argv, 2) << 20) / sizeof(uint64_t);
    bench_require(argc == 4, "there is no folder");
    if (strcmp(argv[1], "steps") == 0)
        take_steps(size, argv[3]);
    else
        time_call(size, argv[3], strcmp(argv[1], "restore") == 0);
    return 0;
}

int main(int argc, char **argv)
{
    claim_constraint *all = bench_constraint("cores(1,all)");
    const int result = claim_main_with(all, argc, argv, app);
    claim_constraint_free(all);
    return result;
}
