#include "net/call.h"

#include "base/error.h"
#include "net/function.h"
#include "net/hooks.h"
#include "net/reply.h"
#include "os-shim/thread_pool.h"

#include <stdlib.h>
#include <string.h>

/* A call to many hosts goes along a tree: the caller splits them into groups, and the first host of
 * each passes the call on to the rest, and answers for them all. */
enum { GROUPS = 4, MOST_RELAYED = 480 };

struct call_head {
    struct call_header header;
    /* Who waits at the root of the tree. */
    const struct call_replies *origin_replies;
    unsigned origin;
    bool one_each; /* the body has a closure for each host, and not one for all */
    unsigned relayed;
    unsigned hosts[MOST_RELAYED];
};

_Static_assert(sizeof(struct call_head) <= PACKET_HEAD_BYTES, "a group is listed in a head");

/* A call that has arrived, with its closures. */
struct received_call {
    struct call_replies replies; /* first; it counts the groups, and this host's own run */
    struct call_header header;
    const struct call_replies *origin_replies;
    unsigned origin;
    size_t size;
    _Alignas(max_align_t) unsigned char arg[];
};

static void on_call(struct packet *packet);

static void begin_head(struct call_head *head, struct call_replies *replies, unsigned flags,
                       host_fn *fn, size_t size)
{
    head->header =
        (struct call_header){replies, function_export((any_fn *)fn), size, flags, host_self(), 0};
    head->origin_replies = replies;
    head->origin = host_self();
    head->one_each = false;
    head->relayed = 0;
}

static void ask(unsigned host, const struct call_head *head, struct payload closures)
{
    atomic_fetch_add(&head->header.replies->missing, 1);
    link_send(host, on_call, head,
              offsetof(struct call_head, hosts) + head->relayed * sizeof *head->hosts, closures);
}

/* If there is a closure for each host, that of hosts[0] has the index `first`. */
static void ask_groups(struct call_head *head, const unsigned *hosts, unsigned count,
                       const void *closures, unsigned first)
{
    const unsigned even = (count + GROUPS - 1) / GROUPS;
    const unsigned most = even < MOST_RELAYED ? even : MOST_RELAYED;
    const size_t size = head->header.bytes;
    for (unsigned at = 0; at < count; at += most) {
        head->relayed = (count - at < most ? count - at : most) - 1;
        memcpy(head->hosts, hosts + at + 1, head->relayed * sizeof *hosts);
        head->header.offset = head->one_each ? (first + at) * size : 0;
        ask(hosts[at], head,
            (struct payload){size > 0 ? (const char *)closures + head->header.offset : NULL,
                             head->one_each ? (head->relayed + 1) * size : size, NULL});
    }
}

static void answer_call(struct call_replies *replies)
{
    struct received_call *call = (struct received_call *)replies;
    const struct call_header header = call->header;
    call_reply(&header, replies_status(replies),
               (struct payload){call->arg, header.flags & COPY_BACK ? call->size : 0, call});
}

static void run_call(void *arg)
{
    struct received_call *call = arg;
    host_fn *fn = (host_fn *)function_import(call->header.fn);
    replies_note(&call->replies,
                 fn != NULL ? net_hooks->serve(call->origin, call->origin_replies, fn, call->arg)
                            : CLAIM_INVALID);
    replies_count_one(&call->replies);
}

static void relay(struct received_call *call, const struct call_head *received)
{
    struct call_head head;
    memcpy(&head, received, offsetof(struct call_head, hosts));
    head.header.replies = &call->replies;
    head.header.from = host_self();
    ask_groups(&head, received->hosts, received->relayed, call->arg, 1);
}

static void on_call(struct packet *packet)
{
    const struct call_head *head = packet->head;
    struct received_call *call = malloc(sizeof *call + packet->body_size);
    if (call == NULL) {
        packet_take_body(packet, NULL);
        call_reply(&head->header, FAIL_NO_MEMORY("a message from another host"),
                   (struct payload){0});
        return;
    }
    replies_init(&call->replies, call->arg);
    atomic_init(&call->replies.missing, 1);
    call->replies.on_all = answer_call;
    call->header = head->header;
    call->origin_replies = head->origin_replies;
    call->origin = head->origin;
    call->size = packet->body_size;
    packet_take_body(packet, call->arg);
    if (head->relayed > 0)
        relay(call, head);
    if (!(head->header.flags & MAY_WAIT)) {
        run_call(call);
        return;
    }
    const claim_status status = service_start(run_call, call);
    if (status != CLAIM_OK) {
        replies_note(&call->replies, status);
        replies_count_one(&call->replies);
    }
}

static claim_status call_one(unsigned host, unsigned flags, host_fn *fn, void *arg, size_t size)
{
    if (host == host_self())
        return fn(arg);
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct call_replies replies;
    replies_init(&replies, arg);
    struct call_head head;
    begin_head(&head, &replies, flags | COPY_BACK, fn, size);
    ask(host, &head, (struct payload){arg, size, NULL});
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

/* With COPY_BACK, each host has its own closure. */
static claim_status call_each(const unsigned *hosts, unsigned count, unsigned flags, host_fn *fn,
                              const void *arg, size_t size)
{
    unsigned own = count;
    for (unsigned i = 0; i < count; i++) {
        if (host_check(hosts[i]) != CLAIM_OK)
            return CLAIM_INVALID;
        own = hosts[i] == host_self() ? i : own;
    }
    struct call_replies replies;
    replies_init(&replies, (void *)arg);
    struct call_head head;
    begin_head(&head, &replies, flags, fn, size);
    head.one_each = flags & COPY_BACK;
    ask_groups(&head, hosts, own, arg, 0);
    if (own < count) {
        ask_groups(&head, hosts + own + 1, count - own - 1, arg, own + 1);
        replies_note(&replies, fn(head.one_each ? (char *)arg + own * size : (void *)arg));
    }
    return replies_wait(&replies);
}

claim_status host_gather(const unsigned *hosts, unsigned count, host_fn *fn, void *args,
                         size_t size)
{
    return call_each(hosts, count, SHORT | COPY_BACK, fn, args, size);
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

/* Nobody could hear that there was no memory for a posted closure, so it needs none. */
static void on_post(struct packet *packet)
{
    _Alignas(max_align_t) unsigned char arg[HOST_POST_BYTES];
    host_fn *fn = (host_fn *)function_import(*(const uint64_t *)packet->head);
    packet_take_body(packet, arg);
    if (fn != NULL)
        (void)fn(arg);
}

claim_status host_post(unsigned host, host_fn *fn, const void *arg, size_t size)
{
    if (size > HOST_POST_BYTES)
        return FAIL(CLAIM_INVALID, "a posted closure may have %d bytes, not %zu", HOST_POST_BYTES,
                    size);
    if (host == host_self()) {
        (void)fn((void *)arg);
        return CLAIM_OK;
    }
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct payload closure = {arg, size, NULL};
    const uint64_t exported = function_export((any_fn *)fn);
    if (!payload_keep(&closure, sizeof exported))
        return CLAIM_NO_MEMORY;
    link_send(host, on_post, &exported, sizeof exported, closure);
    return CLAIM_OK;
}
