#include "net/reply.h"

#include "net/hooks.h"

#include <stdlib.h>
#include <string.h>

struct reply_header {
    struct call_replies *replies;
    claim_status status;
};

void replies_init(struct call_replies *replies, void *into)
{
    atomic_init(&replies->missing, 0);
    atomic_init(&replies->status, CLAIM_OK);
    replies->into = into;
}

void replies_count_one(struct call_replies *replies)
{
    if (atomic_fetch_sub(&replies->missing, 1) == 1)
        net_hooks->notify();
}

static void on_reply(struct packet *packet)
{
    const struct reply_header *reply = packet->head;
    struct call_replies *replies = reply->replies;
    claim_status none = CLAIM_OK;
    if (reply->status == CLAIM_OK)
        packet_take_body(packet, replies->into);
    else if (atomic_compare_exchange_strong(&replies->status, &none, reply->status))
        packet_take_body(packet, replies->why);
    replies_count_one(replies);
}

void call_reply(const struct call_header *header, claim_status status, struct payload body)
{
    if (status != CLAIM_OK || header->replies == NULL) {
        free(body.to_free);
        body = (struct payload){claim_error(), strlen(claim_error()) + 1, NULL};
    }
    if (header->replies != NULL)
        link_send(header->from, on_reply, &(struct reply_header){header->replies, status},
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
        net_hooks->wait(has_all, replies);
    const claim_status status = atomic_load(&replies->status);
    return status == CLAIM_OK ? CLAIM_OK : FAIL(status, "%s", replies->why);
}
