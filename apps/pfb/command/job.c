/* Running the jobs that have been recorded, on as many cores as their input warrants. */
#include "job.h"

#include <claims.h>

/* A core that gets less input than this costs more to start than it saves. */
enum { BYTES_PER_CORE = 4 << 20 };

claim_constraint *cores_up_to(const struct pfb_request *request, unsigned cores)
{
    return claim_and(claim_pe_quantity(1, cores),
                     request->background ? claim_background() : claim_elastic());
}

static bool grow(const struct pfb_request *request, uint64_t input_bytes)
{
    const uint64_t useful = input_bytes / BYTES_PER_CORE + 1;
    claim_constraint *want = cores_up_to(request, request->cores > 0   ? request->cores
                                                  : useful < CLAIM_ALL ? (unsigned)useful
                                                                       : CLAIM_ALL);
    const claim_status status = claim_reinvade(claim_current(), want);
    claim_constraint_free(want);
    return status == CLAIM_OK || complain("%s", claim_error());
}

static bool run_pipeline(struct job_list *list)
{
    pfb_pipeline *pipeline = list->pipeline;
    if (pfb_error(pipeline) == NULL && !grow(list->request, pfb_input_bytes(pipeline)))
        return false;
    claim_describe(claim_current(), list->held, sizeof list->held);
    return pfb_run(pipeline) == CLAIM_OK || complain("%s", pfb_error(pipeline));
}

bool job_list_run(struct job_list *list)
{
    list->has_failed = list->has_failed || !run_pipeline(list);
    for (; !list->has_failed && list->finished < list->recorded; list->finished++)
        job_print(&list->jobs[list->finished], list->pipeline);
    return !list->has_failed;
}
