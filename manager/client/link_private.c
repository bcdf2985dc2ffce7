#include "manager/client/link_private.h"

#include "manager/client/messages.h"
#include "manager/ledger/manager.h"
#include "os-shim/sleep.h"

#include <stdlib.h>
#include <unistd.h>

struct private_manager {
    struct peer peer;
    struct client *client;
    struct manager manager;
};

static void deliver(struct peer *peer, const struct wire_buffer *messages)
{
    struct client *client = ((struct private_manager *)peer)->client;
    struct wire_buffer view = *messages;
    struct wire_reader message;
    while (wire_take(&view, UINT32_MAX, &message) == WIRE_COMPLETE)
        if (message.type != WIRE_WELCOME)
            client_take_answer(client, &message);
}

static claim_status run(struct private_manager *own)
{
    own->manager.now = clock_now_ns();
    struct wire_buffer *outbox = &own->client->outbox;
    claim_status status = outbox->failed ? FAIL_NO_MEMORY("a message") : CLAIM_OK;
    struct wire_reader message;
    while (status == CLAIM_OK && wire_take(outbox, UINT32_MAX, &message) == WIRE_COMPLETE)
        status = manager_receive(&own->manager, &own->peer, &message);
    wire_reset(outbox);
    if (status == CLAIM_OK)
        manager_decide(&own->manager);
    return status;
}

claim_status private_link_open(struct client *client)
{
    struct private_manager *own = malloc(sizeof *own);
    if (own == NULL)
        return FAIL_NO_MEMORY("the private manager");
    own->client = client;
    own->peer = (struct peer){
        .pid = getpid(),
        .uid = geteuid(),
        .shared_page_descriptor = client->shared_page_descriptor,
        .send = deliver,
    };
    claim_status status = manager_init(&own->manager, client->machine, NULL, clock_now_ns());
    if (status == CLAIM_OK) {
        client_write_greeting(client);
        status = run(own);
    }
    if (status == CLAIM_OK) {
        client->private_manager = own;
        return CLAIM_OK;
    }
    manager_finish(&own->manager);
    free(own);
    return status;
}

void private_link_tell(struct client *client)
{
    wire_end(&client->outbox);
    (void)run(client->private_manager);
    pthread_cond_broadcast(&client->answered);
}

static bool is_any_answered(const struct client *client)
{
    const struct call *call;
    LIST_FOREACH (call, &client->calls, link)
        if (call->done)
            return true;
    return false;
}

claim_status private_link_call(struct client *client, struct call *call)
{
    struct private_manager *own = client->private_manager;
    claim_status status = run(own);
    pthread_cond_broadcast(&client->answered);
    while (status == CLAIM_OK && !call->done) {
        const int64_t next_check = clock_now_ns() + POLL_NS; /* no handler can wake us */
        if (client_write_cancel(client, call))
            status = run(own);
        else
            client_wait(&client->answered,
                        own->manager.deadline < next_check ? own->manager.deadline : next_check);
        own->manager.now = clock_now_ns();
        manager_decide(&own->manager);
        if (is_any_answered(client))
            pthread_cond_broadcast(&client->answered);
    }
    return status;
}
