/* Distributing the tasks of each pass to the places, and gathering what they find.
 * Only the bytes of closures travel, since a place may be in another process. */
#include "../record/outputs.h"
#include "workspace.h"

#include <claims.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Bytes for all workspaces of a process. A plan aims lower, but its blocks cannot shrink without
 * end, and it cannot know of the cores that arrive later. */
enum { WORKSPACE_BUDGET = 23 << 20 };

/* Where the results of all places meet. */
struct result_collector {
    pthread_mutex_t lock;
    size_t tally_count;
    struct pass_results *results;
    struct pfb_fault *fault;
};

struct return_address {
    claim_place place;
    struct result_collector *collector; /* means something only at that place */
};

struct pass_request {
    struct return_address sender;
    size_t first_task, end_task;
    size_t most_workers;
    struct field_graph graph;
    struct pass_plan plan;
    uint64_t heap[];
};

/* Followed by the results. */
struct pass_reply {
    struct result_collector *collector;
    struct pfb_fault fault;
    uint64_t results[];
};

struct task_queue {
    struct pass_state share;
    size_t end_task, most_workers;
    atomic_size_t next_task; /* tasks take milliseconds, so it is no hot spot */
    atomic_uint workers;
};

static size_t results_size(size_t tally_count)
{
    return sizeof(struct pass_results) + tally_count * sizeof(struct cell_totals);
}

static void collect(void *arg)
{
    const struct pass_reply *reply = arg;
    const struct pass_results *found = (const struct pass_results *)reply->results;
    struct result_collector *collector = reply->collector;
    struct pass_results *all = collector->results;
    (void)pthread_mutex_lock(&collector->lock);
    if (reply->fault.status != CLAIM_OK)
        fail(collector->fault, reply->fault.status, "%s", reply->fault.why);
    all->bytes_read += found->bytes_read;
    for (size_t id = 0; id <= PFB_MAX_FIELDS; id++)
        all->skipped[id] += found->skipped[id];
    for (size_t i = 0; i < collector->tally_count; i++)
        tally_merge(&all->tallies[i], &found->tallies[i]);
    (void)pthread_mutex_unlock(&collector->lock);
}

static bool take_task(struct task_queue *queue, size_t *task)
{
    *task = atomic_fetch_add(&queue->next_task, 1);
    return *task < queue->end_task;
}

/* Runs tasks until none is left. It first spawns copies of itself, so that a core that is idle or
 * arrives later joins in. The core of a waiting worker would start a copy too, so their number is
 * limited. */
static void work(void *arg)
{
    struct task_queue *queue = arg;
    claim_place_info place;
    size_t task;
    if (claim_place_inspect(claim_here(), &place) != CLAIM_OK)
        place.cores = 1;
    const size_t most_workers = smaller(place.cores + 1, queue->most_workers);
    if (atomic_fetch_add(&queue->workers, 1) >= most_workers || !take_task(queue, &task)) {
        atomic_fetch_sub(&queue->workers, 1);
        return;
    }
    claim_async(work, queue, 0);
    claim_async(work, queue, 0);
    struct workspace *workspace = workspace_create(&queue->share);
    if (workspace == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is not enough memory");
        return;
    }
    do {
        if (!workspace_run(workspace, task))
            atomic_store(&queue->next_task, queue->end_task);
    } while (take_task(queue, &task));
    workspace_destroy(workspace);
}

static void serve(void *arg)
{
    struct pass_request *request = arg;
    request->graph.heap = (char *)request->heap;
    const size_t size = sizeof(struct pass_reply) + results_size(request->graph.tally_count);
    struct pass_reply *reply = calloc(1, size);
    if (reply == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is not enough memory");
        return;
    }
    reply->collector = request->sender.collector;
    struct task_queue queue = {
        .share = {&request->graph, &request->plan, PTHREAD_MUTEX_INITIALIZER,
                  (struct pass_results *)reply->results, &reply->fault},
        .end_task = request->end_task,
        .most_workers = request->most_workers,
        .next_task = request->first_task,
    };
    claim_scope scope;
    claim_finish_begin(&scope);
    work(&queue);
    succeeded(&reply->fault, claim_finish_end(&scope));
    claim_at_async(request->sender.place, collect, reply, size);
    free(reply);
}

struct pass_places {
    unsigned count, cores;
    struct pass_place {
        claim_place place;
        unsigned cores, host;
        size_t most_workers; /* in the present pass */
    } members[];
};

/* An elastic place may have no core at this moment, but gets one when it has work. */
static struct pass_places *list_places(void)
{
    const claim_t claim = claim_current();
    const unsigned count = claim_places(claim);
    struct pass_places *places = calloc(1, sizeof *places + count * sizeof *places->members);
    for (unsigned i = 0; places != NULL && i < count; i++) {
        const claim_place place = claim_nth_place(claim, i);
        claim_place_info info;
        if (claim_place_inspect(place, &info) != CLAIM_OK)
            continue;
        places->members[places->count] =
            (struct pass_place){place, info.cores > 0 ? info.cores : 1, info.host, 0};
        places->cores += places->members[places->count++].cores;
    }
    return places;
}

/* A member's part of the workspaces that its host has room for. Some places may get none. */
static size_t part_of_host(const struct pass_places *places, const struct pass_place *member,
                           size_t workspaces)
{
    size_t before = 0, all = member->cores;
    for (const struct pass_place *other = places->members; other < places->members + places->count;
         other++)
        if (other != member && other->host == member->host) {
            before += other < member ? other->cores : 0;
            all += other->cores;
        }
    return divide_up(workspaces * (before + member->cores), all) -
           divide_up(workspaces * before, all);
}

static void distribute_tasks(struct pass_request *request, struct pass_places *places)
{
    const size_t footprint = workspace_footprint(&request->graph, &request->plan) + sizeof *request;
    struct pass_place *const end = places->members + places->count;
    size_t all_workers = 0, workers = 0;
    for (struct pass_place *member = places->members; member < end; member++) {
        member->most_workers =
            part_of_host(places, member, larger(1, WORKSPACE_BUDGET / footprint));
        all_workers += smaller(member->cores, member->most_workers);
    }
    request->end_task = 0;
    for (const struct pass_place *member = places->members; member < end; member++) {
        workers += smaller(member->cores, member->most_workers);
        request->first_task = request->end_task;
        request->end_task = divide_up(plan_task_count(&request->plan) * workers, all_workers);
        request->most_workers = member->most_workers;
        if (request->first_task < request->end_task)
            claim_at_async(member->place, serve, request,
                           sizeof *request + request->graph.heap_size);
    }
}

static bool run_pass(pfb_pipeline *pipeline, const struct pass_plan *plan,
                     struct pass_places *places, struct result_collector *collector)
{
    const struct field_graph *graph = &pipeline->graph;
    struct pass_request *request = malloc(sizeof *request + graph->heap_size);
    if (request == NULL)
        return fail_memory(&pipeline->fault);
    request->sender = (struct return_address){claim_here(), collector};
    request->graph = *graph;
    request->plan = *plan;
    memcpy(request->heap, graph->heap, graph->heap_size);
    memset(collector->results->skipped, 0, sizeof collector->results->skipped);

    claim_scope scope;
    claim_finish_begin(&scope);
    distribute_tasks(request, places);
    free(request);
    succeeded(&pipeline->fault, claim_finish_end(&scope));
    for (unsigned id = 1; id <= graph->node_count; id++)
        if (plan->live[id])
            pipeline->skipped[id] = collector->results->skipped[id];
    return is_sound(pipeline);
}

static void run_passes(pfb_pipeline *pipeline, struct pass_places *places,
                       struct result_collector *collector)
{
    uint32_t pending = (uint32_t)((UINT64_C(1) << pipeline->graph.output_count) - 1);
    struct pass_plan plan;
    bool spans_hosts = false;
    for (unsigned i = 1; i < places->count; i++)
        spans_hosts |= places->members[i].host != places->members[0].host;
    bool going = outputs_open(pipeline, spans_hosts ? CLAIM_FILE_SHARED : CLAIM_FILE_LOCAL);
    while (going && pending != 0)
        going = plan_pass(pipeline, &pending, places->cores, &plan) &&
                run_pass(pipeline, &plan, places, collector);
    pipeline->bytes_read += collector->results->bytes_read;
    if (going)
        outputs_deliver(pipeline, collector->results);
    outputs_close(pipeline);
}

static void run_here(void *arg)
{
    pfb_pipeline *pipeline = arg;
    const size_t tally_count = pipeline->graph.tally_count;
    struct result_collector collector = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                         .tally_count = tally_count,
                                         .results = calloc(1, results_size(tally_count)),
                                         .fault = &pipeline->fault};
    struct pass_places *places = list_places();
    if (places != NULL && collector.results != NULL)
        run_passes(pipeline, places, &collector);
    else
        fail_memory(&pipeline->fault);
    free(places);
    free(collector.results);
}

static void run_in_new_claim(pfb_pipeline *pipeline)
{
    claim_constraint *want = claim_elastic();
    claim_t claim;
    if (succeeded(&pipeline->fault, claim_invade(want, &claim))) {
        succeeded(&pipeline->fault, claim_infect(claim, run_here, pipeline, 0));
        succeeded(&pipeline->fault, claim_retreat(claim));
    }
    claim_constraint_free(want);
}

claim_status pfb_run(pfb_pipeline *pipeline)
{
    if (!is_sound(pipeline) || pipeline->graph.output_count == 0)
        return pipeline->fault.status;
    if (claim_current().id != 0)
        run_here(pipeline);
    else
        run_in_new_claim(pipeline);
    pipeline->graph.output_count = 0;
    pipeline->graph.tally_count = 0;
    pipeline->fresh_heap = pipeline->graph.heap_size;
    return pipeline->fault.status;
}

uint64_t pfb_bytes_read(const pfb_pipeline *pipeline)
{
    return pipeline->bytes_read;
}
