#include "runtime/hosts.h"

#include "net/reply.h"
#include "os-shim/thread_pool.h"
#include "runtime/place/local_claim.h"
#include "runtime/schedule/wait_graph.h"

#include <stddef.h>

static struct wait_queue replied;

static void wait_for_replies(uint32_t caller, bool (*has_all)(void *replies), void *replies)
{
    wait_queue_wait_for(&replied, caller, wait_id_of(replies), has_all, replies);
}

static void notify_caller(uint32_t caller)
{
    wait_queue_notify_for(&replied, caller);
}

/* The hold tells the wait graph that the caller waits for this thread. */
static claim_status serve_call(unsigned host, const void *replies, host_fn *fn, void *arg)
{
    struct wait_hold hold;
    wait_hold_add(&hold, wait_id_on(host, replies), 0);
    const claim_status status = fn(arg);
    wait_hold_remove(hold.id, 0);
    return status;
}

/* A handler is no part of the activity whose thread happens to run it. */
static void handle_packet(packet_handler *handler, struct packet *packet)
{
    struct worker *self = this_worker;
    this_worker = &no_worker;
    handler(packet);
    this_worker = self;
}

const struct net_hooks worker_net_hooks = {wait_for_replies, notify_caller, serve_call,
                                           handle_packet};

struct unpaused_call {
    host_fn *fn;
    void *arg;
    struct call_replies replies;
};

static void run_unpaused(void *arg)
{
    struct unpaused_call *call = arg;
    replies_note(&call->replies, serve_call(host_self(), &call->replies, call->fn, call->arg));
    replies_count_one(&call->replies);
}

claim_status host_run_unpaused(host_fn *fn, void *arg)
{
    const struct place *here = worker_place(this_worker);
    if (host_count() == 1 || here == NULL ||
        atomic_load(&atomic_load(&here->claim)->elasticity) != BACKGROUND)
        return fn(arg);
    struct unpaused_call call = {.fn = fn, .arg = arg};
    replies_init(&call.replies, NULL);
    atomic_init(&call.replies.missing, 1);
    const claim_status status = service_start(run_unpaused, &call);
    return status == CLAIM_OK ? replies_wait(&call.replies) : status;
}
