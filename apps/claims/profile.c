/* claims profile */
#include "apps/claims/profile_svg.h"

#include "apps/claims/command.h"
#include "apps/claims/svg_file.h"
#include "apps/claims/text.h"
#include "os-shim/affinity.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"

#include <claims/constraint.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USUAL_RUNS = 3, MOST_RUNS = 1000 };

struct study {
    struct speed_profile profile;
    unsigned runs;
    const char *picture;
    double seconds[MOST_SIZES][MOST_RUNS];
};

static claim_status count_usable_cores(unsigned *count)
{
    const struct machine *machine;
    claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    status = allowed != NULL ? affinity_allowed(allowed) : CLAIM_NO_MEMORY;
    *count = 0;
    for (unsigned core = 0; status == CLAIM_OK && core < machine->core_count; core++)
        *count += hwloc_bitmap_intersects(allowed, machine->cores[core].cpus) != 0;
    hwloc_bitmap_free(allowed);
    *count = MIN(*count, affinity_quota());
    return status;
}

static void add_size(struct speed_profile *profile, unsigned cores)
{
    struct scaling_point *points = profile->points;
    unsigned slot = 0;
    while (slot < profile->count && points[slot].cores < cores)
        slot++;
    if (slot < profile->count && points[slot].cores == cores)
        return;
    if (profile->count == MOST_SIZES)
        exit(command_misuse(&profile_command, "--cores has more than the limit of %d sizes",
                            MOST_SIZES));
    memmove(points + slot + 1, points + slot, (profile->count++ - slot) * sizeof *points);
    points[slot].cores = cores;
}

/* Moves `text` past the number, and returns 0 unless it is from 1 to `most`. */
static unsigned take_number(const char **text, unsigned most)
{
    char *end;
    const long number = strtol(*text, &end, 10);
    *text = end + strspn(end, " \t\r\n");
    return number >= 1 && number <= most ? (unsigned)number : 0;
}

static void choose_sizes(struct speed_profile *profile, const char *list, unsigned usable)
{
    add_size(profile, 1);
    for (unsigned cores = 2; list == NULL && cores < 2 * usable; cores *= 2)
        add_size(profile, MIN(cores, usable));
    for (const char *rest = list; rest != NULL && (*rest != '\0' || rest == list);) {
        const unsigned cores = take_number(&rest, usable);
        if (cores == 0)
            exit(command_misuse(&profile_command,
                                "--cores takes a list such as 2,4 of numbers from 1 to %u, the "
                                "cores that can be used here, and not '%s'",
                                usable, list));
        add_size(profile, cores);
        rest += *rest == ',';
    }
}

/* NULL if there is no memory. */
static char *with_count(const char *word, const char *count)
{
    static const char MARK[] = "{cores}";
    char *result = NULL;
    size_t length;
    FILE *stream = open_memstream(&result, &length);
    if (stream == NULL)
        return NULL;
    for (const char *mark; (mark = strstr(word, MARK)) != NULL; word = mark + strlen(MARK))
        (void)fprintf(stream, "%.*s%s", (int)(mark - word), word, count);
    (void)fputs(word, stream);
    (void)fclose(stream);
    return result;
}

/* In the child. Returns only if the command did not start. */
static int become_command(char *const *command, unsigned cores)
{
    static char run[] = "run", option[] = "--cores", end_of_options[] = "--", count[BRIEF_SIZE];
    static char want[] = "--want", exclusive[] = "exclusive";
    char *const first_words[] = {run, option, count, want, exclusive, end_of_options};
    (void)snprintf(count, sizeof count, "%u", cores);
    size_t length = 0, total = sizeof first_words / sizeof *first_words;
    while (command[length] != NULL)
        length++;
    static char **words; /* until the exec */
    words = calloc(total + length + 1, sizeof *words);
    bool is_whole = words != NULL && memcpy(words, first_words, sizeof first_words);
    for (size_t i = 0; is_whole && i < length; i++)
        is_whole = (words[total++] = with_count(command[i], count)) != NULL;
    if (!is_whole || !freopen("/dev/null", "r", stdin) || !freopen("/dev/null", "w", stdout))
        return command_failure("cannot prepare the command: %s", strerror(errno));
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    optind = 1;
    return run_command.run((int)total, words);
}

/* The time runs from the exec, which closes a pipe, so that waiting in line is not counted. */
static int time_run(char *const *command, unsigned cores, double *seconds)
{
    int started[2], status = 0;
    const pid_t child = pipe2(started, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return command_failure("cannot start a process: %s", strerror(errno));
    if (child == 0)
        _exit(become_command(command, cores));
    close(started[1]);
    char nothing;
    const bool has_started = read(started[0], &nothing, 1) == 0;
    const int64_t began_ns = clock_now_ns();
    close(started[0]);
    if (waitpid(child, &status, 0) != child || !has_started)
        return command_failure("cannot wait for %s: %s", command[0], strerror(errno));
    *seconds = (double)(clock_now_ns() - began_ns) / 1e9;
    if (WIFSIGNALED(status))
        return command_failure("%s was killed on %u core%s: %s", command[0], cores, plural(cores),
                               strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0)
        return command_failure("%s failed on %u core%s, with status %d", command[0], cores,
                               plural(cores), WEXITSTATUS(status));
    return EXIT_SUCCESS;
}

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The sizes take turns, so that a drift of the machine's speed hits all alike. */
static int measure(struct study *study)
{
    struct speed_profile *profile = &study->profile;
    (void)signal(SIGCHLD, SIG_DFL); /* If it were ignored, the children's status would be lost. */
    for (unsigned run = 0; run < study->runs; run++)
        for (unsigned i = profile->count; i-- > 0;)
            if (time_run(profile->command, profile->points[i].cores, &study->seconds[i][run]) != 0)
                return EXIT_FAILURE;
    for (unsigned i = 0; i < profile->count; i++) {
        double *seconds = study->seconds[i];
        qsort(seconds, study->runs, sizeof *seconds, by_value);
        profile->points[i].cost = (seconds[(study->runs - 1) / 2] + seconds[study->runs / 2]) / 2;
    }
    return EXIT_SUCCESS;
}

static void print_table(const struct study *study)
{
    const struct speed_profile *profile = &study->profile;
    puts("CORES    SECONDS  SPREAD  SPEED-UP  EFFICIENCY");
    for (unsigned i = 0; i < profile->count; i++) {
        const struct scaling_point *point = &profile->points[i];
        const double range = study->seconds[i][study->runs - 1] - study->seconds[i][0];
        printf("%5u %10.3f %6.0f%% %9.2f %10.0f%%\n", point->cores, point->cost,
               100 * range / point->cost, profile_speedup(profile, i),
               100 * profile_speedup(profile, i) / point->cores);
    }
}

static int print_curve(const struct speed_profile *profile)
{
    const struct scaling scaling = scaling_fit(profile->points, profile->count);
    const unsigned most = profile->points[profile->count - 1].cores;
    unsigned *percent = calloc(most, sizeof *percent);
    if (percent == NULL)
        return command_failure("there is no memory for the curve");
    const unsigned fastest = scaling_curve(&scaling, most, percent);
    for (unsigned i = 0; i < fastest; i++)
        printf("%s%u", i == 0 ? "\ncurve(" : ",", percent[i]);
    puts(")");
    free(percent);
    return EXIT_SUCCESS;
}

static int carry_out(struct study *study)
{
    struct svg_file svg = {0};
    int result = study->picture != NULL ? svg_open(study->picture, &svg) : EXIT_SUCCESS;
    if (result == EXIT_SUCCESS)
        result = measure(study);
    if (result == EXIT_SUCCESS) {
        print_table(study);
        result = print_curve(&study->profile);
    }
    if (svg.stream == NULL)
        return result;
    if (result == EXIT_SUCCESS)
        profile_draw(&study->profile, svg.stream);
    const int failure = svg_close(&svg, result == EXIT_SUCCESS);
    return result != EXIT_SUCCESS ? result : failure;
}

static unsigned parse_runs(const char *text)
{
    const char *rest = text;
    const unsigned runs = take_number(&rest, MOST_RUNS);
    if (runs == 0 || *rest != '\0')
        exit(command_misuse(&profile_command, "--runs takes a number from 1 to %d, and not '%s'",
                            MOST_RUNS, text));
    return runs;
}

static int run_profile(int argc, char **argv)
{
    static const struct option options[] = {
        {"cores", required_argument, NULL, 'c'},
        {"runs", required_argument, NULL, 'r'},
        {"output", required_argument, NULL, 'o'},
        HELP_OPTION,
        {0},
    };
    static struct study study;
    study.runs = USUAL_RUNS;
    const char *sizes = NULL;
    for (int option;
         (option = command_option(&profile_command, argc, argv, "c:r:o:", options)) != -1;) {
        if (option == 'c')
            sizes = optarg;
        else if (option == 'r')
            study.runs = parse_runs(optarg);
        else
            study.picture = optarg;
    }
    if (optind == argc)
        return command_misuse(&profile_command, "profile needs a command");
    study.profile.command = argv + optind;
    unsigned usable;
    if (count_usable_cores(&usable) != CLAIM_OK)
        return command_failure("%s", claim_error());
    choose_sizes(&study.profile, sizes, usable);
    return carry_out(&study);
}

const struct command profile_command = {
    .name = "profile",
    .arguments = "[--cores LIST] [--runs N] [-o FILE] [--] COMMAND...",
    .summary = "Time any program on several numbers of cores, and print its curve",
    .details = "  -c, --cores LIST    sizes besides 1, such as 2,6,12 (default: 2, 4, 8 ... all)\n"
               "  -r, --runs N        runs on each size; the median counts (default: 3)\n"
               "  -o, --output FILE   plot the speed-up as SVG\n"
               "\n"
               "Each run is as in 'claims run', with no input, and its standard output is\n"
               "dropped. {cores} in the command stands for the number of cores.\n",
    .run = run_profile,
};
