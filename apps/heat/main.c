/* claims-heat: a laser engraves text on a steel plate. See docs/demos.md. */
#include "checkpoint.h"
#include "failure.h"
#include "lettering.h"
#include "options.h"
#include "picture.h"
#include "progress.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_SIGNALLED = 128 };

/* Read only by the app's first activity. */
static struct heat_options options;
static atomic_int stop_signal;

static void note_signal(int number)
{
    stop_signal = number;
}

/* A second signal ends the program at once. */
static void stop_after_step_on_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static double bytes_needed(void)
{
    /* Two rises, the source, the coarser grids, and an old checkpoint's copy of both rises. */
    bool copies = options.resume && g_file_test(options.resume, G_FILE_TEST_IS_REGULAR);
    double fields = 3 + 1.0 / 3 + (copies ? 2 : 0);
    return fields * sizeof(double) * (double)options.size * (double)options.size;
}

static double bytes_present(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

struct host_memory {
    char name[HOST_NAME_MAX + 1];
    double bytes, cores;
};

static void describe_host(void *arg)
{
    struct host_memory *host = arg;
    gethostname(host->name, HOST_NAME_MAX);
    host->bytes = bytes_present();
}

/* An entry for each place. The first of each host gets all that host's cores. */
static claim_status survey_hosts(claim_t claim, struct host_memory *hosts)
{
    for (unsigned i = 0; i < claim_places(claim); i++) {
        claim_place_info info;
        claim_place place = claim_nth_place(claim, i);
        claim_status status = claim_at(place, describe_host, &hosts[i], sizeof *hosts);
        if (status == CLAIM_OK)
            status = claim_place_inspect(place, &info);
        if (status != CLAIM_OK)
            return status;
        struct host_memory *host = hosts;
        while (strcmp(host->name, hosts[i].name) != 0)
            host++;
        host->cores += info.cores;
    }
    return CLAIM_OK;
}

/* Arrays are backed only when they are touched, so too large a plate would be killed much later.
 * Each host holds a part in proportion to its cores. */
static claim_status check_memory(void)
{
    claim_t claim = claim_current();
    struct host_memory *hosts = g_new0(struct host_memory, claim_places(claim));
    claim_status status = survey_hosts(claim, hosts);
    for (unsigned i = 0; i < claim_places(claim) && status == CLAIM_OK; i++) {
        double needed = bytes_needed() * hosts[i].cores / claim_cores(claim);
        if (needed > hosts[i].bytes)
            status = failure(CLAIM_NO_MEMORY, "--size %lu needs %.1f GiB on %s, which has %.1f",
                             options.size, needed / 0x1p30, hosts[i].name, hosts[i].bytes / 0x1p30);
    }
    g_free(hosts);
    return status;
}

static claim_status engrave(struct plate *plate)
{
    const char *checkpoint = options.output[OUTPUT_CHECKPOINT];
    if (checkpoint)
        stop_after_step_on_signals();
    unsigned long last_step = options.stop_after < plate->steps ? options.stop_after : plate->steps;
    struct progress_bar progress = progress_begin(plate);
    claim_status status = CLAIM_OK;
    while (status == CLAIM_OK && plate->steps_done < last_step && !stop_signal) {
        if (checkpoint && claim_checkpoint_is_due((double)options.checkpoint_seconds))
            status = checkpoint_save(plate, checkpoint);
        if (status == CLAIM_OK)
            status = plate_step(plate);
        if (status == CLAIM_OK)
            progress_update(&progress, plate);
    }
    progress_end(&progress);
    return status == CLAIM_OK && checkpoint ? checkpoint_save(plate, checkpoint) : status;
}

static const char *plural(unsigned long count)
{
    return count == 1 ? "" : "s";
}

static void report(const struct plate *plate, double hottest, double seconds)
{
    const struct multigrid_tally *tally = &plate->solver.tally;
    printf("Engraved %.0f mm in %.2f s on a %.0f mm plate, which is now %.1f °C at its hottest.\n",
           1000 * plate_engraved(plate), plate_engraved(plate) / physics.speed,
           1000 * plate->path->side, hottest - 273.15);
    printf("Step %lu of %lu on %zu x %zu points, after %lu V-cycle%s in %.2f s.\n",
           plate->steps_done, plate->steps, plate->size, plate->size, tally->cycles,
           plural(tally->cycles), seconds);
    printf("The claim changed %lu time%s, and had up to %u core%s in %u place%s.\n", tally->changes,
           plural(tally->changes), tally->most_cores, plural(tally->most_cores), tally->most_places,
           plural(tally->most_places));
}

static claim_status write_results(struct plate *plate, double seconds)
{
    claim_array temperature;
    double hottest = 0;
    claim_status status = plate_temperature(plate, &temperature);
    if (status == CLAIM_OK)
        status = claim_array_reduce(temperature, CLAIM_MAX, &hottest);
    /* Files are written by one core, so others can have the rest. If that fails, no harm is done.
     */
    if (status == CLAIM_OK && bytes_needed() <= bytes_present())
        multigrid_settle(&plate->solver, 1);
    if (status == CLAIM_OK && options.output[OUTPUT_NPY])
        status = claim_array_save(temperature, options.output[OUTPUT_NPY]);
    if (status == CLAIM_OK && options.output[OUTPUT_PNG])
        status = picture_save(plate, options.output[OUTPUT_PNG]);
    if (status == CLAIM_OK)
        report(plate, hottest, seconds);
    return status;
}

static int simulate(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct toolpath path = {0};
    struct plate plate = {0};
    claim_status status = lettering_trace(options.text, &path);
    if (status == CLAIM_OK)
        status = plate_create(&plate, &path, options.size, options.steps, options.solver);
    /* Only now has the claim its hosts. If an array was refused, this says why in better words. */
    if ((status == CLAIM_OK || status == CLAIM_NO_MEMORY) && check_memory() != CLAIM_OK)
        status = CLAIM_NO_MEMORY;
    const char *resume = claim_is_restarted() ? options.output[OUTPUT_CHECKPOINT] : options.resume;
    if (status == CLAIM_OK && resume)
        status = checkpoint_restore(&plate, resume);
    double began = seconds_now();
    if (status == CLAIM_OK)
        status = engrave(&plate);

    int stopped_by = plate.steps_done < plate.steps ? stop_signal : 0;
    if (status == CLAIM_OK && !stopped_by)
        status = write_results(&plate, seconds_now() - began);
    if (status != CLAIM_OK)
        complain("%s", claim_error());
    else if (stopped_by)
        complain("stopped after step %lu of %lu; to go on, add --resume '%s'", plate.steps_done,
                 plate.steps, options.output[OUTPUT_CHECKPOINT]);
    plate_destroy(&plate);
    lettering_free(&path);
    if (status != CLAIM_OK)
        return EXIT_FAILURE;
    return stopped_by ? EXIT_SIGNALLED + stopped_by : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    enum options_result parsed = options_parse(&options, argc, argv);
    int result = parsed == OPTIONS_WRONG ? EXIT_USAGE : EXIT_SUCCESS;
    if (parsed == OPTIONS_RUN)
        result = claim_main(argc, argv, simulate);
    options_free(&options);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("the output cannot be written");
        return result == EXIT_SUCCESS ? EXIT_FAILURE : result;
    }
    return result;
}

int main(int argc, char **argv)
{
    return claim_job_main(argc, argv, run);
}
