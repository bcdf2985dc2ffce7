/* Functions inside closures. A function's address differs between the ranks of a job, so a closure
 * carries a handle instead. Thread-safe, and never suspends. */
#pragma once

#include <claims/types.h>

/** Stands for any function type. Cast back to the real one before the call. */
typedef void claim_any_fn(void);

/** A plain value, valid on all ranks until claim_main() ends. Needs no release. */
typedef struct {
    uint64_t id;
} claim_function;

/**
 * Make a handle for @p fn. Under an MPI launcher, do so inside claim_main() or claim_job_main().
 * @retval CLAIM_INVALID  @p fn is NULL; or the job has several ranks and @p fn is in no program or
 *                        shared library, as with code that was compiled at run time.
 */
CLAIM_API claim_status claim_function_export(claim_any_fn *fn, claim_function *out);

/**
 * The function's address in this process.
 * @retval CLAIM_INVALID  This rank has not loaded the same build of the library that holds it.
 */
CLAIM_API claim_status claim_function_import(claim_function function, claim_any_fn **out);
