/* claims-pfb. Under an MPI launcher every rank starts here, and only the first runs app(). */
#include "job.h"

#include <claims.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { EXIT_USAGE = 2 };

static struct pfb_request request;

static void prepare_process(void)
{
    /* A limit on file size is then an error like a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN);
    /* Each core has each input open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static int flush_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    complain("the output cannot be written");
    return EXIT_FAILURE;
}

static bool run_jobs(struct job_list *list)
{
    for (; list->recorded < request.count; list->recorded++)
        if (!job_record(list) || list->has_failed)
            return false;
    if (!job_list_run(list))
        return false;
    if (request.verbose)
        complain("read %" PRIu64 " bytes of cells on %s", pfb_bytes_read(list->pipeline),
                 list->held);
    return true;
}

static int app(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct job_list list = {.request = &request, .pipeline = pfb_create()};
    const bool done =
        list.pipeline == NULL ? complain("there is not enough memory") : run_jobs(&list);
    pfb_destroy(list.pipeline);
    for (size_t i = 0; i < request.count; i++)
        free(list.jobs[i].summaries);
    return done ? flush_output() : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    if (request.help) {
        (void)fputs(usage, stdout);
        return flush_output();
    }
    prepare_process();
    claim_constraint *want = cores_up_to(&request, 1);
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
