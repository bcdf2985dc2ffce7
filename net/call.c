#include "net/call.h"

#include "net/function.h"
#include "net/hooks.h"
#include "net/reply.h"
#include "os-shim/thread_pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A call that has arrived, with its closure. */
struct received_call {
    struct call_header header;
    size_t size;
    _Alignas(max_align_t) unsigned char arg[];
};

static void run_call(void *arg)
{
    struct received_call *call = arg;
    const struct call_header header = call->header;
    host_fn *fn = (host_fn *)function_import(header.fn);

    const claim_status status =
        fn != NULL ? net_hooks->serve(header.from, header.replies, fn, call->arg) : CLAIM_INVALID;
    call_reply(&header, status,
               (struct payload){call->arg, header.flags & COPY_BACK ? call->size : 0, call});
}

static void on_call(struct packet *packet)
{
    const struct call_header *header = packet->head;
    struct received_call *call = malloc(sizeof *call + packet->body_size);
    if (call == NULL) {
        packet_take_body(packet, NULL);
        call_reply(header, FAIL_NO_MEMORY("a message from another host"), (struct payload){0});
        return;
    }
    *call = (struct received_call){*header, packet->body_size};
    packet_take_body(packet, call->arg);
    if (!(header->flags & MAY_WAIT)) {
        run_call(call);
        return;
    }
    const claim_status status = service_start(run_call, call);
    if (status != CLAIM_OK)
        call_reply(header, status, (struct payload){.to_free = call});
}

static void ask(unsigned host, struct call_replies *replies, unsigned flags, host_fn *fn,
                struct payload closure)
{
    if (replies != NULL)
        atomic_fetch_add(&replies->missing, 1);
    const struct call_header header = {replies, function_export((any_fn *)fn), 0, flags,
                                       host_self()};
    link_send(host, on_call, &header, sizeof header, closure);
}

static claim_status call_one(unsigned host, unsigned flags, host_fn *fn, void *arg, size_t size)
{
    if (host == host_self())
        return fn(arg);
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct call_replies replies;
    replies_init(&replies, arg);
    ask(host, &replies, flags | COPY_BACK, fn, (struct payload){arg, size, NULL});
    return replies_wait(&replies);
}

claim_status host_call(unsigned host, host_fn *fn, void *arg, size_t size)
{
    return call_one(host, SHORT, fn, arg, size);
}

claim_status host_run(unsigned host, host_fn *fn, void *arg, size_t size)
{
    return call_one(host, MAY_WAIT, fn, arg, size);
}

static claim_status call_each(const unsigned *hosts, unsigned count, unsigned flags, host_fn *fn,
                              const void *arg, size_t size)
{
    for (unsigned i = 0; i < count; i++)
        if (host_check(hosts[i]) != CLAIM_OK)
            return CLAIM_INVALID;
    struct call_replies replies;
    replies_init(&replies, NULL);
    bool here_too = false;
    for (unsigned i = 0; i < count; i++) {
        if (hosts[i] == host_self())
            here_too = true;
        else
            ask(hosts[i], &replies, flags, fn, (struct payload){arg, size, NULL});
    }
    const claim_status own = here_too ? fn((void *)arg) : CLAIM_OK;
    claim_status none = CLAIM_OK;
    if (own != CLAIM_OK && atomic_compare_exchange_strong(&replies.status, &none, own))
        (void)snprintf(replies.why, sizeof replies.why, "%s", claim_error());
    return replies_wait(&replies);
}

claim_status host_call_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                            size_t size)
{
    return call_each(hosts, count, SHORT, fn, arg, size);
}

claim_status host_run_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                           size_t size)
{
    return call_each(hosts, count, MAY_WAIT, fn, arg, size);
}

claim_status host_post(unsigned host, host_fn *fn, const void *arg, size_t size)
{
    if (host == host_self()) {
        (void)fn((void *)arg);
        return CLAIM_OK;
    }
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct payload closure = {arg, size, NULL};
    if (!payload_keep(&closure, sizeof(struct call_header)))
        return CLAIM_NO_MEMORY;
    ask(host, NULL, SHORT, fn, closure);
    return CLAIM_OK;
}
