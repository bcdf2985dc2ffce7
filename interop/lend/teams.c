/* Which regions may have a team that follows the cores, and what the program is told.
 *
 * No team is larger than a size that the program has been told or may have counted, and a region
 * that may rely on that size gets it. */
#include "interop/lend/bodies.h"
#include "interop/lend/borrow.h"
#include "interop/lend/rank.h"
#include "interop/openmp/team.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>

enum sizing {
    SIZES_GUARDED, /* they vary, but for the regions that may rely on theirs */
    SIZES_FREE,    /* the user or the program has allowed OpenMP to vary them */
    SIZES_FIXED,
};

/* A region that is not inside a team of two or more. */
struct region {
    const struct openmp *openmp;
    struct body *body;
    bool borrows, was_dynamic;
};

/* Regions deeper in teams of one are given the largest size, unwatched. */
enum { MOST_DEPTH = 8 };

static thread_local struct region regions[MOST_DEPTH];
static thread_local unsigned depth;
static thread_local bool has_just_asked; /* for the limit, since its last region */

static _Atomic enum sizing sizing;
static atomic_bool limit_is_told, largest_has_run;
static atomic_uint fixed_size;
static bool threads_are_set;

static void fix_sizes(const struct openmp *openmp)
{
    const unsigned size = limit_is_told || largest_has_run ? rank_largest_team()
                          : threads_are_set                ? (unsigned)openmp->usual_threads
                                                           : this_rank.core_count;
    (void)atomic_compare_exchange_strong(&fixed_size, &(unsigned){0}, size);
    sizing = SIZES_FIXED;
}

/* Threadprivate data lasts only while all teams have one size. */
static enum sizing sizing_for(struct openmp_caller caller)
{
    if (sizing == SIZES_GUARDED && caller.has_thread_data && !caller.is_openblas) {
        this_rank.table->has_thread_data = true;
        fix_sizes(caller.openmp);
    } else if (sizing == SIZES_FIXED && fixed_size == 0) {
        fix_sizes(caller.openmp);
    }
    return sizing;
}

static unsigned team_limit(struct openmp_caller caller)
{
    if (this_rank.table == NULL)
        return 0;
    if (sizing_for(caller) == SIZES_FIXED)
        return fixed_size;
    /* OpenBLAS asks before each call, and then starts that many threads, which spin. */
    if (caller.is_openblas)
        return this_rank.core_count + (is_rank_thread ? borrow_fair_part() : 0);
    if (!limit_is_told)
        limit_is_told = true;
    has_just_asked = true;
    return rank_largest_team();
}

static void team_allow_dynamic(struct openmp_caller caller, bool allowed)
{
    if (this_rank.table == NULL)
        return;
    if (!allowed)
        fix_sizes(caller.openmp);
    else if (depth == 0 && fixed_size == 0)
        sizing = SIZES_FREE;
}

/* A body that has not been seen may count its team for later. One that follows a question for the
 * limit may have been planned for it. One whose threads ask for their numbers and not for the
 * team's size may divide its work by a size from earlier. */
static bool may_rely_on_size(const struct body *body)
{
    return body == NULL || !body->has_run || has_just_asked ||
           (body->asks_number && !body->asks_size && (limit_is_told || body_has_asked_size()));
}

/* 0 if the size may follow the cores. */
static unsigned required_size(struct openmp_caller caller, const struct body *body, unsigned chosen)
{
    const enum sizing now = sizing_for(caller);
    if (chosen > 0)
        return chosen;
    if (now == SIZES_FIXED)
        return fixed_size;
    if (now == SIZES_FREE || !may_rely_on_size(body))
        return 0;
    if (!largest_has_run)
        largest_has_run = true;
    return rank_largest_team();
}

static unsigned team_begin(struct openmp_caller caller, uintptr_t code, unsigned chosen,
                           void **state)
{
    if (this_rank.table == NULL)
        return 0;
    if (depth == MOST_DEPTH)
        return required_size(caller, NULL, chosen);
    const struct openmp *openmp = caller.openmp;
    struct region *region = &regions[depth];
    *region = (struct region){openmp, body_at(code), .borrows = is_rank_thread && depth == 0};
    depth++;
    *state = region;
    /* OpenMP would size the team by the CPUs of the rank's own cores, less the machine's load. */
    region->was_dynamic = sizing != SIZES_GUARDED && openmp_ask(openmp, CALL_omp_get_dynamic);
    if (region->was_dynamic)
        openmp_set(openmp, CALL_omp_set_dynamic, false);
    const unsigned size = required_size(caller, region->body, chosen);
    if (region->borrows)
        return borrow_begin(openmp, region->body, size);
    this_rank.other_regions++;
    return size > 0 ? size : this_rank.core_count;
}

static void team_join(void *state, unsigned index)
{
    const struct region *region = state;
    if (region == NULL)
        return;
    body_watch(region->body, openmp_ask(region->openmp, CALL_omp_get_level));
    if (region->borrows)
        borrow_join(index);
    else if (index > 0 && this_rank.entry != NULL)
        borrow_go_home();
}

static void team_end(void *state)
{
    const struct region *region = state;
    if (region->borrows)
        borrow_end(region->body);
    else
        this_rank.other_regions--;
    if (region->body != NULL && !region->body->has_run)
        region->body->has_run = true;
    if (region->was_dynamic)
        openmp_set(region->openmp, CALL_omp_set_dynamic, true);
    has_just_asked = false;
    if (--depth > 0)
        body_watch(region[-1].body, openmp_ask(region[-1].openmp, CALL_omp_get_level));
    else
        body_watch(NULL, 0);
}

const struct team_source *team_source = &(const struct team_source){
    team_limit, team_allow_dynamic, team_begin, team_join, team_end, .sizes_vary = true};

static int first_letter(const char *variable)
{
    const char *text = getenv(variable);
    while (text != NULL && isspace((unsigned char)*text))
        text++;
    return text != NULL ? tolower((unsigned char)*text) : '\0';
}

/* A program that links libclaims-omp has its teams on the cores of its own claims. */
__attribute__((constructor)) static void choose_source(void)
{
    const struct team_source *claimed = loader_data(RTLD_NEXT, CLAIMED_TEAM_SOURCE);
    if (claimed != NULL)
        team_source = claimed;
    const int dynamic = first_letter("OMP_DYNAMIC");
    if (sizing == SIZES_GUARDED && (dynamic == 't' || dynamic == 'f'))
        sizing = dynamic == 't' ? SIZES_FREE : SIZES_FIXED;
    threads_are_set = first_letter("OMP_NUM_THREADS") != '\0';
}
