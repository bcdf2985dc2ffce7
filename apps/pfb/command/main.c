/* claims-pfb. Under an MPI launcher every rank starts here, and only the first runs app(). */
#include "job.h"

#include <claims.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { EXIT_USAGE = 2 };

/* A core that gets less input than this costs more to start than it saves. */
enum { BYTES_PER_CORE = 4 << 20 };

static struct request request;
static pfb_pipeline *_Atomic running;

static void abandon(int number)
{
    pfb_pipeline *pipeline = atomic_load(&running);
    if (pipeline != NULL)
        pfb_abandon(pipeline); /* NOLINT(bugprone-signal-handler): it only unlinks */
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void prepare_process(void)
{
    /* Batch systems announce the end of a job's time with the last four. */
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (signal(numbers[i], abandon) == SIG_IGN)
            (void)signal(numbers[i], SIG_IGN);
    /* A limit on file size is then an error like a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN);
    /* Each core has each input open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static claim_constraint *up_to(unsigned cores)
{
    return claim_and(claim_pe_quantity(1, cores),
                     request.background ? claim_background() : claim_elastic());
}

static bool grow(uint64_t input_bytes)
{
    const uint64_t useful = input_bytes / BYTES_PER_CORE + 1;
    claim_constraint *want = up_to(request.cores > 0    ? request.cores
                                   : useful < CLAIM_ALL ? (unsigned)useful
                                                        : CLAIM_ALL);
    const claim_status status = claim_reinvade(claim_current(), want);
    claim_constraint_free(want);
    return status == CLAIM_OK || complain("%s", claim_error());
}

static bool run_jobs(pfb_pipeline *pipeline, struct job *jobs)
{
    for (size_t i = 0; i < request.count; i++) {
        jobs[i].command = &request.commands[i];
        if (!job_record(&jobs[i], pipeline))
            return false;
    }
    if (pfb_error(pipeline) == NULL && !grow(pfb_input_bytes(pipeline)))
        return false;
    char held[256];
    claim_describe(claim_current(), held, sizeof held);
    if (pfb_run(pipeline) != CLAIM_OK)
        return complain("%s", pfb_error(pipeline));
    for (size_t i = 0; i < request.count; i++)
        job_print(&jobs[i], pipeline);
    if (request.verbose)
        complain("read %" PRIu64 " bytes of cells on %s", pfb_bytes_read(pipeline), held);
    return (fflush(stdout) == 0 && !ferror(stdout)) || complain("the result cannot be written");
}

static int app(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct job jobs[MAX_COMMANDS] = {0};
    pfb_pipeline *pipeline = pfb_create();
    atomic_store(&running, pipeline);
    const bool done =
        pipeline == NULL ? complain("there is not enough memory") : run_jobs(pipeline, jobs);
    atomic_store(&running, NULL);
    pfb_destroy(pipeline);
    for (size_t i = 0; i < request.count; i++)
        free(jobs[i].summaries);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    if (request.help)
        return fputs(usage, stdout) == EOF;
    prepare_process();
    claim_constraint *want = up_to(1);
    const int status = claim_main_with(want, argc, argv, app);
    claim_constraint_free(want);
    return status;
}

int main(int argc, char **argv)
{
    const int status = request_read(&request, argc, argv) ? run(argc, argv) : EXIT_USAGE;
    request_free(&request);
    return status;
}
