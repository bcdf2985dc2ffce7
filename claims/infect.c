/* Running closures in a claim, and whole programs. */
#include "base/error.h"
#include "claims/lifetime.h"
#include "net/job.h"
#include "runtime/observe/observe.h"
#include "runtime/place/remote_spawn.h"
#include "runtime/schedule/activity.h"
#include "runtime/start.h"

#include <claims/place.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* With `waits`, the bytes come back to `result`. */
static claim_status infect(const char *call, claim_t claim, const struct closure *closure,
                           bool waits, void *result)
{
    if (message_check(call, closure) != CLAIM_OK)
        return CLAIM_INVALID;
    const claim_place home = claim_nth_place(claim, 0);
    if (home.id == 0)
        return CLAIM_INVALID;
    if (handle_host(home.id) != host_self()) {
        const struct destination to = {home, claim.id, ENTER_CLAIM};
        return waits ? remote_call(to, closure, result) : remote_send(to, closure);
    }
    struct place *place = NULL;
    const claim_status status = place_enter_home(home, &place);
    if (status != CLAIM_OK)
        return status;
    return waits ? message_call(place, closure, result) : message_send(place, closure);
}

claim_status claim_infect(claim_t claim, claim_fn *fn, void *arg, size_t size)
{
    return infect("claim_infect", claim, &(struct closure){fn, arg, size, NULL}, true, arg);
}

claim_status claim_infect_deep(claim_t claim, claim_fn *fn, const void *object,
                               const claim_serializer *serializer)
{
    const struct closure closure = closure_deep(fn, object, serializer);
    return infect("claim_infect_deep", claim, &closure, true, NULL);
}

void claim_infect_async(claim_t claim, claim_fn *fn, const void *arg, size_t size)
{
    const struct closure closure = {fn, arg, size, NULL};
    finish_report(infect("claim_infect_async", claim, &closure, false, NULL));
}

struct program {
    int (*app)(int argc, char **argv);
    int argc;
    char **argv;
    int result;
};

static void run_program(void *arg)
{
    struct program *program = arg;
    ACTIVITY_NAME(run_program, program->app);
    program->result = program->app(program->argc, program->argv);
}

static int complain(int result)
{
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, claim_error());
    return result != 0 ? result : EXIT_FAILURE;
}

static int run_in_claim(const claim_constraint *want, struct program *program)
{
    claim_t claim = {0};
    if (invade_here(want, &claim) != CLAIM_OK)
        return complain(0);
    if (claim_infect(claim, run_program, program, 0) != CLAIM_OK)
        program->result = complain(program->result);
    retreat_when_idle(claim);
    return program->result;
}

static int run_unclaimed(const claim_constraint *want, struct program *program)
{
    (void)want;
    return program->app(program->argc, program->argv);
}

/* Only the outermost call starts and ends the job. */
static int run_in_job(int (*run)(const claim_constraint *want, struct program *program),
                      const claim_constraint *want, struct program program)
{
    static atomic_bool in_job;
    if (program.app == NULL) {
        error_record("claim_main was given no app");
        return complain(0);
    }
    if (atomic_exchange(&in_job, true))
        return run(want, &program);
    int result = EXIT_FAILURE;
    if (runtime_join_job() != CLAIM_OK) {
        if (host_self() == 0)
            complain(0);
    } else if (host_self() != 0) {
        result = job_serve();
    } else {
        result = run(want, &program);
        observe_end_job();
        job_end(result);
    }
    atomic_store(&in_job, false);
    return result;
}

int claim_job_main(int argc, char **argv, int (*app)(int argc, char **argv))
{
    return run_in_job(run_unclaimed, NULL, (struct program){app, argc, argv, 0});
}

int claim_main_with(const claim_constraint *want, int argc, char **argv,
                    int (*app)(int argc, char **argv))
{
    return run_in_job(run_in_claim, want, (struct program){app, argc, argv, 0});
}

int claim_main(int argc, char **argv, int (*app)(int argc, char **argv))
{
    claim_constraint *one_core = claim_pe_quantity(1, 1);
    const int result = claim_main_with(one_core, argc, argv, app);
    claim_constraint_free(one_core);
    return result;
}
