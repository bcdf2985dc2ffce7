/* Dealing the tasks of each pass to the places, and gathering what they find.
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

/* Where the findings of all places meet. */
struct collector {
    pthread_mutex_t lock;
    size_t tally_count;
    struct findings *findings;
    struct fault *fault;
};

struct return_address {
    claim_place place;
    struct collector *collector; /* means something only at that place */
};

struct order {
    struct return_address sender;
    size_t first_task, end_task;
    size_t most_workers;
    struct graph graph;
    struct plan plan;
    uint64_t heap[];
};

/* Followed by the findings. */
struct reply {
    struct collector *collector;
    struct fault fault;
    uint64_t findings[];
};

struct labour {
    struct share share;
    size_t end_task, most_workers;
    atomic_size_t next_task; /* tasks take milliseconds, so it is no hot spot */
    atomic_uint workers;
};

static size_t findings_size(size_t tally_count)
{
    return sizeof(struct findings) + tally_count * sizeof(struct tally);
}

static void collect(void *arg)
{
    const struct reply *reply = arg;
    const struct findings *found = (const struct findings *)reply->findings;
    struct collector *collector = reply->collector;
    struct findings *all = collector->findings;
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

static bool take_task(struct labour *labour, size_t *task)
{
    *task = atomic_fetch_add(&labour->next_task, 1);
    return *task < labour->end_task;
}

/* Works until no task is left. Any core that is idle, or arrives later, joins in by taking one of
 * the activities that this leaves. So would a core whose activity waits, and that needs a limit. */
static void work(void *arg)
{
    struct labour *labour = arg;
    claim_place_info place;
    size_t task;
    if (claim_place_inspect(claim_here(), &place) != CLAIM_OK)
        place.cores = 1;
    const size_t most_workers = smaller(place.cores + 1, labour->most_workers);
    if (atomic_fetch_add(&labour->workers, 1) >= most_workers || !take_task(labour, &task)) {
        atomic_fetch_sub(&labour->workers, 1);
        return;
    }
    claim_async(work, labour, 0);
    claim_async(work, labour, 0);
    struct workspace *workspace = workspace_create(&labour->share);
    if (workspace == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is not enough memory");
        return;
    }
    do {
        if (!workspace_run(workspace, task))
            atomic_store(&labour->next_task, labour->end_task);
    } while (take_task(labour, &task));
    workspace_destroy(workspace);
}

static void serve(void *arg)
{
    struct order *order = arg;
    order->graph.heap = (char *)order->heap;
    const size_t size = sizeof(struct reply) + findings_size(order->graph.tally_count);
    struct reply *reply = calloc(1, size);
    if (reply == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is not enough memory");
        return;
    }
    reply->collector = order->sender.collector;
    struct labour labour = {
        .share = {&order->graph, &order->plan, PTHREAD_MUTEX_INITIALIZER,
                  (struct findings *)reply->findings, &reply->fault},
        .end_task = order->end_task,
        .most_workers = order->most_workers,
        .next_task = order->first_task,
    };
    claim_scope scope;
    claim_finish_begin(&scope);
    work(&labour);
    succeeded(&reply->fault, claim_finish_end(&scope));
    claim_at_async(order->sender.place, collect, reply, size);
    free(reply);
}

struct crew {
    unsigned count, cores;
    struct member {
        claim_place place;
        unsigned cores, host;
        size_t most_workers; /* in the present pass */
    } members[];
};

/* An elastic place may have no core at this moment, but gets one when it has work. */
static struct crew *muster(void)
{
    const claim_t claim = claim_current();
    const unsigned places = claim_places(claim);
    struct crew *crew = calloc(1, sizeof *crew + places * sizeof *crew->members);
    for (unsigned i = 0; crew != NULL && i < places; i++) {
        const claim_place place = claim_nth_place(claim, i);
        claim_place_info info;
        if (claim_place_inspect(place, &info) != CLAIM_OK)
            continue;
        crew->members[crew->count] =
            (struct member){place, info.cores > 0 ? info.cores : 1, info.host, 0};
        crew->cores += crew->members[crew->count++].cores;
    }
    return crew;
}

/* A member's part of the workspaces that its host has room for. Some places may get none. */
static size_t part_of_host(const struct crew *crew, const struct member *member, size_t workspaces)
{
    size_t before = 0, all = member->cores;
    for (const struct member *other = crew->members; other < crew->members + crew->count; other++)
        if (other != member && other->host == member->host) {
            before += other < member ? other->cores : 0;
            all += other->cores;
        }
    return divide_up(workspaces * (before + member->cores), all) -
           divide_up(workspaces * before, all);
}

static void deal(struct order *order, struct crew *crew)
{
    const size_t footprint = workspace_footprint(&order->graph, &order->plan) + sizeof *order;
    struct member *const end = crew->members + crew->count;
    size_t all_workers = 0, workers = 0;
    for (struct member *member = crew->members; member < end; member++) {
        member->most_workers = part_of_host(crew, member, larger(1, WORKSPACE_BUDGET / footprint));
        all_workers += smaller(member->cores, member->most_workers);
    }
    order->end_task = 0;
    for (const struct member *member = crew->members; member < end; member++) {
        workers += smaller(member->cores, member->most_workers);
        order->first_task = order->end_task;
        order->end_task = divide_up(plan_task_count(&order->plan) * workers, all_workers);
        order->most_workers = member->most_workers;
        if (order->first_task < order->end_task)
            claim_at_async(member->place, serve, order, sizeof *order + order->graph.heap_size);
    }
}

static bool run_pass(pfb_pipeline *pipeline, const struct plan *plan, struct crew *crew,
                     struct collector *collector)
{
    const struct graph *graph = &pipeline->graph;
    struct order *order = malloc(sizeof *order + graph->heap_size);
    if (order == NULL)
        return fail_memory(&pipeline->fault);
    order->sender = (struct return_address){claim_here(), collector};
    order->graph = *graph;
    order->plan = *plan;
    memcpy(order->heap, graph->heap, graph->heap_size);
    memset(collector->findings->skipped, 0, sizeof collector->findings->skipped);

    claim_scope scope;
    claim_finish_begin(&scope);
    deal(order, crew);
    free(order);
    succeeded(&pipeline->fault, claim_finish_end(&scope));
    for (unsigned id = 1; id <= graph->node_count; id++)
        if (plan->live[id])
            pipeline->skipped[id] = collector->findings->skipped[id];
    return is_sound(pipeline);
}

static void run_passes(pfb_pipeline *pipeline, struct crew *crew, struct collector *collector)
{
    uint32_t pending = (uint32_t)((UINT64_C(1) << pipeline->graph.output_count) - 1);
    struct plan plan;
    bool spans_hosts = false;
    for (unsigned i = 1; i < crew->count; i++)
        spans_hosts |= crew->members[i].host != crew->members[0].host;
    bool going = outputs_open(pipeline, spans_hosts ? CLAIM_FILE_SHARED : CLAIM_FILE_LOCAL);
    while (going && pending != 0)
        going = plan_pass(pipeline, &pending, crew->cores, &plan) &&
                run_pass(pipeline, &plan, crew, collector);
    pipeline->bytes_read += collector->findings->bytes_read;
    if (going)
        outputs_deliver(pipeline, collector->findings);
    outputs_close(pipeline);
}

static void run_here(void *arg)
{
    pfb_pipeline *pipeline = arg;
    const size_t tally_count = pipeline->graph.tally_count;
    struct collector collector = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .tally_count = tally_count,
                                  .findings = calloc(1, findings_size(tally_count)),
                                  .fault = &pipeline->fault};
    struct crew *crew = muster();
    if (crew != NULL && collector.findings != NULL)
        run_passes(pipeline, crew, &collector);
    else
        fail_memory(&pipeline->fault);
    free(crew);
    free(collector.findings);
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
