#include "manager/client/client.h"

#include "base/interrupt.h"
#include "manager/client/link_private.h"
#include "manager/client/link_socket.h"
#include "manager/client/messages.h"
#include "manager/client/release.h"
#include "manager/client/usage.h"
#include "os-shim/affinity.h"
#include "os-shim/descriptor.h"
#include "os-shim/sleep.h"

#include <stdlib.h>
#include <unistd.h>

static struct client *current, *inherited;

/* The parent's connection must end when the parent does, and its shared page is not the child's. */
static void start_afresh_in_child(void)
{
    if (current != NULL) {
        if (current->channel != NULL)
            descriptor_close_if(current->channel->socket, current->channel->file);
        descriptor_close_if(current->shared_page_descriptor, current->shared_page_file);
        usage_forget();
        release_forget(current->machine->core_count);
        shared_page_disown(current->shared_page, current->machine->core_count);
        current->epoch++;
        current->parents = inherited;
        inherited = current;
        current = NULL;
    }
}

bool client_is_inherited(const struct client *client)
{
    return client != current;
}

static void destroy(struct client *client)
{
    if (client->shared_page != NULL)
        close(client->shared_page_descriptor);
    shared_page_unmap(client->shared_page, client->machine->core_count);
    hwloc_bitmap_free(client->cpus);
    hwloc_bitmap_free(client->seen_cpus);
    wire_release(&client->outbox);
    free(client);
}

static claim_status find_manager(struct client *client)
{
    enum manager_choice choice;
    claim_status status = address_choose(client->machine, &choice, &client->address);
    if (status != CLAIM_OK)
        return status;
    if (choice == MANAGER_PRIVATE)
        return private_link_open(client);
    status = socket_link_connect(client);
    if (status != CLAIM_OK || client->channel != NULL)
        return status;
    if (choice == MANAGER_NAMED)
        return FAIL(CLAIM_INVALID, "CLAIMS_MANAGER must be `private` or a manager's socket, and %s",
                    claim_error());
    return CLAIM_SYSTEM;
}

static claim_status start(struct client *client)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&client->answered, &monotonic);
    pthread_cond_init(&client->channel_changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    client->words = set_words(client->machine->core_count);
    client->cpus = hwloc_bitmap_alloc();
    client->seen_cpus = hwloc_bitmap_alloc();
    if (client->cpus == NULL || client->seen_cpus == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    client->quota = affinity_quota();
    client->next_quota_look = clock_coarse_ns() + REVIEW_NS;
    claim_status status = affinity_allowed(client->cpus);
    if (status == CLAIM_OK)
        status = shared_page_create(client->machine->core_count, &client->shared_page_descriptor,
                                    &client->shared_page);
    if (status != CLAIM_OK)
        return status;
    client->shared_page_file = descriptor_file(client->shared_page_descriptor);
    return find_manager(client);
}

claim_status client_of_process(struct client **out)
{
    if ((*out = current) != NULL)
        return CLAIM_OK;
    const struct machine *machine;
    claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    client_on_fork(start_afresh_in_child);
    struct client *client = calloc(1, sizeof *client);
    if (client == NULL)
        return FAIL_NO_MEMORY("a connection to the manager");
    client->machine = machine;
    client->serial = inherited != NULL ? inherited->serial : 0;
    status = start(client);
    if (status == CLAIM_OK)
        *out = current = client;
    else
        destroy(client);
    return status;
}

void client_tell(struct client *client)
{
    if (client->private_manager != NULL)
        private_link_tell(client);
    else
        socket_link_tell(client);
}

void client_look(struct client *client)
{
    if (client_write_new_mask(client))
        client_tell(client);
}

claim_status client_call(struct client *client, struct call *call)
{
    call->tag = ++client->serial;
    call->since = clock_now_ns();
    call->done = call->in_line = false;
    call->status = CLAIM_OK;
    call->available = 0;
    client_write_call(client, call);
    if (client->outbox.failed)
        return FAIL_NO_MEMORY("a request");
    if (wire_size(&client->outbox) > LIMIT_MESSAGE_BYTES)
        return FAIL(CLAIM_INVALID, "the constraints together take more than %d bytes as text",
                    LIMIT_MESSAGE_BYTES);

    LIST_INSERT_HEAD(&client->calls, call, link);
    const claim_status status = client->private_manager != NULL ? private_link_call(client, call)
                                                                : socket_link_call(client, call);
    LIST_REMOVE(call, link);
    if (status == CLAIM_OK && call->cancelled && call->status == CLAIM_NOT_ENOUGH_RESOURCES)
        return FAIL_INTERRUPTED("the wait for cores");
    if (status == CLAIM_OK && call->status != CLAIM_OK)
        return FAIL(call->status, "%s", call->reason);
    return status;
}
