/* Which regions may have a team that follows the cores, and what the program is told.
 *
 * No team is larger than a size that the program has been told or may have counted, and a region
 * that may rely on that size gets it. */
#include "interop/lend/bodies.h"
#include "interop/lend/borrow.h"
#include "interop/lend/rank.h"
#include "interop/openmp/team.h"

#include <dlfcn.h>
#include <string.h>

enum sizing {
    SIZES_GUARDED, /* they vary, but for the regions that may rely on theirs */
    SIZES_FREE,    /* the user or the program has allowed OpenMP to vary them */
    SIZES_FIXED,
};

/* A region that is not inside a team of two or more. */
struct region {
    const struct openmp *openmp;
    struct body *body;
    uint16_t object;
    bool borrows, is_first_run;
};

/* Regions deeper in teams of one are given the largest size, unwatched. */
enum { MOST_DEPTH = 8 };

static thread_local struct region regions[MOST_DEPTH];
static thread_local unsigned depth;
static thread_local bool has_just_asked; /* for the limit, since its last region */

static _Atomic enum sizing sizing;
static atomic_bool limit_is_told, largest_has_run;
/* For each program or library: whether it has asked for the limit, or counted a team. */
static atomic_bool knows_size[UINT16_MAX + 1];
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
static void keep_thread_data(const struct openmp *openmp)
{
    this_rank.table->has_thread_data = true;
    fix_sizes(openmp);
}

static enum sizing sizing_for(struct openmp_caller caller)
{
    if (sizing == SIZES_GUARDED && caller.has_thread_data)
        keep_thread_data(caller.openmp);
    else if (sizing == SIZES_FIXED && fixed_size == 0)
        fix_sizes(caller.openmp);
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
    if (!knows_size[caller.object])
        knows_size[caller.object] = true;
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
 * limit may have been planned for it. One whose threads ask for their numbers may fill an array
 * of a size that its program or library knows. If they do not also ask for the team's size, it may
 * divide its work by a size from anywhere. */
static bool may_rely_on_size(struct openmp_caller caller, const struct body *body)
{
    if (body == NULL || !body->has_run || has_just_asked)
        return true;
    return body->asks_number && (knows_size[caller.object] ||
                                 (!body->asks_size && (limit_is_told || body_has_asked_size())));
}

/* 0 if the size may follow the cores. */
static unsigned required_size(struct openmp_caller caller, const struct body *body, unsigned chosen)
{
    const enum sizing now = sizing_for(caller);
    if (chosen > 0)
        return chosen;
    if (now == SIZES_FIXED)
        return fixed_size;
    if (now == SIZES_FREE || !may_rely_on_size(caller, body))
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
    *region = (struct region){openmp, body_at(code), caller.object,
                              .borrows = is_rank_thread && depth == 0};
    region->is_first_run = region->body != NULL && !region->body->has_run;
    depth++;
    *state = region;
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

/* What these keep for a thread, they can make anew for another. */
static bool may_need_thread_data(const char *library)
{
    static const char *const runtimes[] = {"libc.so",     "libc-",   "libstdc++",   "libc++",
                                           "libgfortran", "libgomp", "libomp",      "libiomp",
                                           "libclaims",   "libmpi",  "libopen-pal", "openblas",
                                           "malloc",      "san.so",  "libclang_rt"};
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strstr(library, runtimes[i]) != NULL)
            return false;
    return true;
}

/* A library that never calls OpenMP may keep data for the threads that call it. */
static void team_leave(void *state)
{
    const struct region *region = state;
    if (region == NULL || !region->is_first_run || sizing != SIZES_GUARDED)
        return;
    body_note_thread(region->body);
    if (openmp_ask(region->openmp, CALL_omp_get_thread_num) > 0 &&
        loader_thread_data_has_changed(may_need_thread_data))
        keep_thread_data(region->openmp);
}

static void team_end(void *state)
{
    const struct region *region = state;
    if (region->borrows)
        borrow_end(region->body);
    else
        this_rank.other_regions--;
    if (region->is_first_run) {
        if (body_counts_threads(region->body))
            knows_size[region->object] = true;
        region->body->has_run = true;
    }
    has_just_asked = false;
    if (--depth > 0)
        body_watch(region[-1].body, openmp_ask(region[-1].openmp, CALL_omp_get_level));
    else
        body_watch(NULL, 0);
}

const struct team_source *team_source =
    &(const struct team_source){team_limit, team_allow_dynamic, team_begin,        team_join,
                                team_leave, team_end,           .sizes_vary = true};

/* A program that links libclaims-omp has its teams on the cores of its own claims. */
__attribute__((constructor)) static void choose_source(void)
{
    const struct team_source *claimed = loader_data(RTLD_NEXT, CLAIMED_TEAM_SOURCE);
    if (claimed != NULL)
        team_source = claimed;
    const int dynamic = openmp_variable_initial("OMP_DYNAMIC");
    if (sizing == SIZES_GUARDED && (dynamic == 't' || dynamic == 'f'))
        sizing = dynamic == 't' ? SIZES_FREE : SIZES_FIXED;
    threads_are_set = openmp_variable_initial("OMP_NUM_THREADS") != '\0';
}
