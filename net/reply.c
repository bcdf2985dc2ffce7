#include "net/reply.h"

#include "base/sanitizer.h"
#include "net/hooks.h"

#include <stdlib.h>
#include <string.h>

struct reply_header {
    struct call_replies *replies;
    size_t offset;
    claim_status status;
};

void replies_init(struct call_replies *replies, void *into)
{
    atomic_init(&replies->missing, 0);
    atomic_init(&replies->status, CLAIM_OK);
    replies->into = into;
    replies->on_all = NULL;

    static _Atomic uint32_t threads;
    static _Thread_local uint32_t thread_number;
    if (thread_number == 0)
        thread_number = atomic_fetch_add(&threads, 1) + 1;
    replies->caller = thread_number;
}

void replies_count_one(struct call_replies *replies)
{
    /* Read first: a caller that sees none missing returns, and `replies` is on its stack. */
    const uint32_t caller = replies->caller;
    void (*on_all)(struct call_replies *) = replies->on_all;
    note_release(replies);
    if (atomic_fetch_sub(&replies->missing, 1) != 1)
        return;
    if (on_all != NULL) {
        note_acquire(replies);
        on_all(replies);
    } else {
        net_hooks->notify(caller);
    }
}

void replies_note(struct call_replies *replies, claim_status status)
{
    claim_status none = CLAIM_OK;
    if (status != CLAIM_OK && atomic_compare_exchange_strong(&replies->status, &none, status))
        error_save(replies->why);
}

claim_status replies_status(const struct call_replies *replies)
{
    const claim_status status = atomic_load(&replies->status);
    return status == CLAIM_OK ? CLAIM_OK : FAIL(status, "%s", replies->why);
}

static void on_reply(struct packet *packet)
{
    const struct reply_header *reply = packet->head;
    struct call_replies *replies = reply->replies;
    claim_status none = CLAIM_OK;
    if (reply->status == CLAIM_OK)
        packet_take_body(packet,
                         replies->into != NULL ? (char *)replies->into + reply->offset : NULL);
    else if (atomic_compare_exchange_strong(&replies->status, &none, reply->status))
        packet_take_body(packet, replies->why);
    replies_count_one(replies);
}

void call_reply(const struct call_header *header, claim_status status, struct payload body)
{
    if (status != CLAIM_OK) {
        free(body.to_free);
        body = (struct payload){claim_error(), strlen(claim_error()) + 1, NULL};
    }
    link_send(header->from, on_reply,
              &(struct reply_header){header->replies, header->offset, status},
              sizeof(struct reply_header), body);
}

static bool has_all(void *arg)
{
    const struct call_replies *replies = arg;
    return atomic_load(&replies->missing) == 0;
}

claim_status replies_wait(struct call_replies *replies)
{
    if (!has_all(replies))
        net_hooks->wait(replies->caller, has_all, replies);
    note_acquire(replies);
    return replies_status(replies);
}
