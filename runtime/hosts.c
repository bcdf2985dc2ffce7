#include "runtime/hosts.h"

#include "net/reply.h"
#include "net/service_thread.h"
#include "runtime/place/local_claim.h"
#include "runtime/schedule/wait_graph.h"

#include <stddef.h>

static struct gate replied;

static void wait_for_replies(bool (*has_all)(void *replies), void *replies)
{
    stall_expect(stall_id_of(replies));
    gate_wait(&replied, has_all, replies);
    stall_expect(0);
}

static void notify_callers(void)
{
    gate_notify(&replied);
}

/* The hold tells the wait graph that the caller waits for this thread. */
static claim_status serve_call(unsigned host, const void *replies, host_fn *fn, void *arg)
{
    struct hold hold;
    hold_add(&hold, stall_id_on(host, replies), 0);
    const claim_status status = fn(arg);
    hold_remove(hold.id, 0);
    return status;
}

/* A handler is no part of the activity whose thread happens to run it. */
static void handle_packet(packet_handler *handler, struct packet *packet)
{
    struct worker *self = this_worker;
    this_worker = &nobody;
    handler(packet);
    this_worker = self;
}

const struct net_hooks worker_net_hooks = {wait_for_replies, notify_callers, serve_call,
                                           handle_packet};

struct chore {
    host_fn *fn;
    void *arg;
    struct answers answers;
};

static void do_chore(void *arg)
{
    struct chore *chore = arg;

    atomic_store(&chore->answers.status,
                 serve_call(host_self(), &chore->answers, chore->fn, chore->arg));
    error_save(chore->answers.why);
    replies_count_one(&chore->answers);
}

claim_status host_run_unpaused(host_fn *fn, void *arg)
{
    const struct place *here = worker_place(this_worker);
    if (host_count() == 1 || here == NULL ||
        atomic_load(&atomic_load(&here->group)->elasticity) != BACKGROUND)
        return fn(arg);
    struct chore chore = {fn, arg, {.missing = 1}};
    const claim_status status = service_start(do_chore, &chore);
    return status == CLAIM_OK ? replies_wait(&chore.answers) : status;
}
