/* Running closures in a claim, and whole programs. */
#include "base/error.h"
#include "claims/claim.h"
#include "runtime/finish.h"
#include "runtime/message.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* NULL, with the cause, for CLAIM_INVALID. */
static struct place *enter_home(const char *call, claim_t handle, const struct closure *closure)
{
    struct claim *claim = message_check(call, closure) == CLAIM_OK ? lock_claim(handle) : NULL;
    if (claim == NULL)
        return NULL;
    struct place *home = group_home(&claim->group);
    place_enter(home, place_handle(home).id); /* only a retreat closes it, under this lock */
    unlock_claim(claim);
    return home;
}

claim_status claim_infect(claim_t claim, claim_fn *fn, void *arg, size_t size)
{
    const struct closure closure = {fn, arg, size, NULL};
    struct place *home = enter_home("claim_infect", claim, &closure);
    return home != NULL ? message_call(home, &closure, arg) : CLAIM_INVALID;
}

claim_status claim_infect_deep(claim_t claim, claim_fn *fn, const void *object,
                               const claim_serializer *serializer)
{
    const struct closure closure = closure_deep(fn, object, serializer);
    struct place *home = enter_home("claim_infect_deep", claim, &closure);
    return home != NULL ? message_call(home, &closure, NULL) : CLAIM_INVALID;
}

void claim_infect_async(claim_t claim, claim_fn *fn, const void *arg, size_t size)
{
    const struct closure closure = {fn, arg, size, NULL};
    struct place *home = enter_home("claim_infect_async", claim, &closure);
    finish_report(home != NULL ? message_send(home, &closure) : CLAIM_INVALID);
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
    program->result = program->app(program->argc, program->argv);
}

int claim_main_with(const claim_constraint *want, int argc, char **argv,
                    int (*app)(int argc, char **argv))
{
    struct program program = {app, argc, argv, 0};
    claim_t claim = {0};
    claim_status status =
        app != NULL ? claim_invade(want, &claim) : FAIL(CLAIM_INVALID, "claim_main has no app");
    if (status == CLAIM_OK)
        status = claim_infect(claim, run_program, &program, 0);
    if (status != CLAIM_OK)
        (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, claim_error());
    if (claim.id != 0)
        retreat_when_idle(claim);
    return status != CLAIM_OK && program.result == 0 ? EXIT_FAILURE : program.result;
}

int claim_main(int argc, char **argv, int (*app)(int argc, char **argv))
{
    claim_constraint *one_core = claim_pe_quantity(1, 1);
    const int result = claim_main_with(one_core, argc, argv, app);
    claim_constraint_free(one_core);
    return result;
}
