#include "manager/ledger/state.h"

#include "base/error.h"

struct wire_buffer *reply_begin(struct manager *manager, enum wire_type type)
{
    wire_reset(&manager->reply);
    wire_begin(&manager->reply, type);
    return &manager->reply;
}

void reply_send(struct manager *manager, struct peer *peer)
{
    wire_end(&manager->reply);
    peer->send(peer, &manager->reply);
}

void reply_refusal(struct manager *manager, struct peer *peer, uint64_t tag, claim_status status,
                   unsigned available)
{
    struct wire_buffer *reply = reply_begin(manager, WIRE_REFUSED);
    wire_put_number(reply, tag);
    wire_put_number(reply, status);
    wire_put_text(reply, claim_error());
    wire_put_number(reply, available);
    reply_send(manager, peer);
}
