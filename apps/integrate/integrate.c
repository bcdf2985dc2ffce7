#include "integrate.h"

#include "approach.h"
#include "mesh.h"
#include "workers.h"

#include <float.h>
#include <math.h>

enum {
    /* The middle of a span starts in this many parts, which saves the first rounds. */
    FIRST_PARTS = 24,
    MOST_BREAKS = 36,
};

struct integration {
    const struct integral_problem *problem;
    double low, high;
    /* Finite points in rising order. The spans between them have an approach at each end. */
    double breaks[MOST_BREAKS];
    size_t break_count;

    struct rule_workers workers;
    struct integrand f; /* for the deciding activity */
    struct mesh mesh;
    struct end_approach approach;
    double worst_rest_error; /* that of the approach to result.where */
    struct integral_result result;
};

static bool add_break(struct integration *job, double x)
{
    for (size_t i = 0; i < job->break_count; i++)
        if (job->breaks[i] == x)
            return false;
    if (job->break_count == MOST_BREAKS || x < job->low || x > job->high || isinf(x))
        return false;
    size_t slot = job->break_count++;
    for (; slot > 0 && job->breaks[slot - 1] > x; slot--)
        job->breaks[slot] = job->breaks[slot - 1];
    job->breaks[slot] = x;
    return true;
}

/* Formulas are most often singular or peaked at 0, so that is a break too. */
static void choose_breaks(struct integration *job)
{
    add_break(job, job->low);
    add_break(job, job->high);
    add_break(job, 0);
    if (isinf(job->high))
        add_break(job, fmax(1, 2 * job->low));
    if (isinf(job->low))
        add_break(job, fmin(-1, 2 * job->high));
}

static void take_approach(struct integration *job, double end)
{
    const struct end_approach *approach = &job->approach;
    for (const struct interval *piece = approach->pieces;
         piece < approach->pieces + approach->count; piece++)
        mesh_add_known(&job->mesh, piece);
    job->mesh.closed.value += approach->rest;
    job->mesh.closed.magnitude += fabs(approach->rest);
    job->mesh.closed.error += approach->rest_error;
    job->result.evaluations += approach->rules * KRONROD_EVALUATIONS;
    if (approach->rest_error > job->worst_rest_error) {
        job->worst_rest_error = approach->rest_error;
        job->result.where = end;
    }
}

/* How far the approaches reach into a span: a power of two, up to a quarter of it. */
static double reach_of(const double span[2])
{
    const double quarter = span[1] / 4 - span[0] / 4;
    return quarter > 0 ? ldexp(1, ilogb(quarter)) : 0;
}

static void start_mesh(struct integration *job)
{
    const double *first = job->breaks, *last = &job->breaks[job->break_count - 1];
    mesh_finish(&job->mesh);
    job->mesh = (struct mesh){0};
    job->worst_rest_error = 0;
    for (int side = 0; side < 2; side++) {
        for (const double *span = first; span < last; span++) {
            const double reach = side == 0 ? reach_of(span) : -reach_of(span);
            approach_to_point(&job->approach, job->f, span[side], reach, job->problem->tolerance);
            take_approach(job, span[side]);
        }
        const double limit = side == 0 ? job->low : job->high;
        if (isinf(limit)) {
            approach_to_infinity(&job->approach, job->f, side == 0 ? *first : *last);
            take_approach(job, limit);
        }
    }
    for (const double *span = first; span < last; span++)
        mesh_add_parts(&job->mesh, span[0] + reach_of(span), span[1] - reach_of(span), FIRST_PARTS,
                       INFINITY);
}

static bool apply_rule(struct integration *job)
{
    struct mesh *mesh = &job->mesh;
    if (mesh->out_of_memory) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory for more intervals");
        return false;
    }
    const size_t count = mesh->count - mesh->known;
    for (size_t i = mesh->known; i < mesh->count; i++)
        job->result.evaluations += kronrod_cost(&mesh->open[i]);
    const claim_status status = workers_apply_rule(&job->workers, mesh->open + mesh->known, count);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
    return status == CLAIM_OK;
}

/* Bring the result up to date, and return how much error the open intervals may keep. */
static double update_result(struct integration *job, const struct totals *open)
{
    const struct totals *closed = &job->mesh.closed;
    const double magnitude = (double)(closed->magnitude + open->magnitude);
    const double noise = (double)sqrtl(closed->noise_squared + open->noise_squared);
    struct integral_result *result = &job->result;
    /* Below the normal doubles, rounding no longer shrinks with the value. */
    const double underflow = magnitude > 0 ? (double)result->evaluations * DBL_TRUE_MIN : 0;
    const double lasting =
        (double)closed->error + closed->hidden + noise + 4 * DBL_EPSILON * magnitude + underflow;
    result->value = (double)(closed->value + open->value);
    result->error = lasting + (double)open->error + open->hidden;
    /* Relative, except that a value which cancels to less than 1 is judged by what cancelled. */
    result->allowed_error = job->problem->tolerance * fmax(fabs(result->value), fmin(magnitude, 1));
    return lasting < result->allowed_error ? result->allowed_error - lasting : lasting / 4;
}

static enum integral_outcome final_outcome(const struct integration *job)
{
    if (job->result.error <= job->result.allowed_error)
        return REACHED;
    return job->mesh.closed.error + job->mesh.closed.hidden > job->result.error / 4 ? SINGULAR
                                                                                    : ROUNDING;
}

static enum integral_outcome refine(struct integration *job)
{
    struct mesh *mesh = &job->mesh;
    const uint64_t budget = job->problem->max_evaluations;
    while (apply_rule(job)) {
        struct totals open;
        const struct interval *bad = mesh_review(mesh, &open);
        if (bad != NULL) {
            job->result.where = kronrod_bad_point(job->f, bad);
            return NOT_FINITE;
        }
        const double room = update_result(job, &open);
        if (isinf(job->worst_rest_error))
            return DIVERGENT;
        if (!isfinite(job->result.value + room + (double)open.error))
            return TOO_LARGE;
        if (open.error + open.hidden <= room)
            return final_outcome(job);
        const uint64_t left =
            budget > job->result.evaluations ? budget - job->result.evaluations : 0;
        if (!mesh_split(mesh, 0.99 * room / (double)mesh->count, left))
            return TOO_COSTLY;
    }
    return FAILED;
}

/* An edge of f's largest step, in and beside an interval of a few thousand doubles. That is its top
 * at a pole, and its foot if f is level there, so that a pole with one side is left whole. */
static double steepest_point(struct integrand f, const struct interval *narrow)
{
    enum { STEPS = 8192 };
    const double width = narrow->high - narrow->low;
    double top = narrow->low, foot = top, height = 0, last_x = NAN, last_y = NAN;
    for (int step = -STEPS; step <= 2 * STEPS; step++) {
        const double x = narrow->low + width * step / STEPS, y = f.scaled_at(x, f.context);
        if (!isfinite(y))
            return x;
        if (fabs(y - last_y) > height) {
            height = fabs(y - last_y);
            top = fabs(y) > fabs(last_y) ? x : last_x;
            foot = top == x ? last_x : x;
        }
        last_x = x;
        last_y = y;
    }
    const double slope = f.scaled_at(foot + (foot - top), f.context) - f.scaled_at(foot, f.context);
    return fabs(slope) < 1e-6 * height ? foot : top;
}

/* Splitting closes in on a singularity inside a span, but only an approach can integrate it. */
static bool break_at_singularity(struct integration *job)
{
    const struct interval *narrow = &job->mesh.worst_narrow;
    if (job->result.outcome == REACHED || job->result.outcome >= DIVERGENT ||
        narrow->error <= fmax(job->worst_rest_error, job->result.error / 1024))
        return false;
    job->result.where = steepest_point(job->f, narrow);
    return job->result.outcome != TOO_COSTLY && add_break(job, job->result.where);
}

static void solve(void *arg)
{
    struct integration *job = arg;
    job->f = formula_here(job->problem->formula);
    if (job->f.context == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory for a parser");
        return;
    }
    choose_breaks(job);
    do {
        start_mesh(job);
        job->result.outcome = refine(job);
    } while (break_at_singularity(job));
    mesh_finish(&job->mesh);
}

struct integral_result integrate(const struct integral_problem *problem)
{
    if (problem->from == problem->to)
        return (struct integral_result){.outcome = REACHED};
    struct integration job = {
        .problem = problem,
        .low = fmin(problem->from, problem->to),
        .high = fmax(problem->from, problem->to),
        .workers = {.formula = problem->formula,
                    .max_cores = problem->max_cores,
                    .background = problem->background},
    };
    struct integral_result *result = &job.result;
    if (workers_run(&job.workers, solve, &job) != CLAIM_OK)
        result->outcome = FAILED;
    if (problem->from > problem->to)
        result->value = 0 - result->value;
    if (result->outcome >= DIVERGENT) {
        result->value = NAN;
        result->error = INFINITY;
    }
    result->most_cores = job.workers.most_cores;
    result->last_cores = job.workers.last_cores;
    return *result;
}
