#include "dist/storage/remote_record.h"

#include "base/error.h"
#include "base/handle.h"

#include <stdlib.h>
#include <string.h>

static void add_record_host(struct array *array, unsigned host)
{
    array->record_hosts[host / 64] |= UINT64_C(1) << host % 64;
}

void record_forget_unused_hosts(struct array *array)
{
    memset(array->record_hosts, 0, sizeof array->record_hosts);
    for (unsigned i = 0; i < array->now.host_count; i++)
        add_record_host(array, array->now.hosts[i]);
}

/* The array's layout follows. */
struct record_message {
    claim_array array;
    struct array_facts facts;
};

static claim_status receive_record(void *arg)
{
    const struct record_message *message = arg;
    const struct array_layout *sent = (const void *)(message + 1);
    if (handle_find(HANDLE_ARRAY, message->array.id) != NULL)
        return CLAIM_OK;
    struct array *array;
    return array_begin(message->array, &message->facts, layout_copy(sent), &array);
}

/* After a failure only some of the hosts may have a record, but all are listed as having one. */
static claim_status send_to(struct array *array, const unsigned *hosts, unsigned count)
{
    const size_t size = sizeof(struct record_message) + layout_bytes(array->now.layout);
    struct record_message *message = malloc(size);
    if (message == NULL)
        return FAIL_NO_MEMORY("a message to another host");
    *message = (struct record_message){array_handle(array), array->facts};
    memcpy(message + 1, array->now.layout, layout_bytes(array->now.layout));
    for (unsigned i = 0; i < count; i++)
        add_record_host(array, hosts[i]);
    const claim_status status = host_call_each(hosts, count, receive_record, message, size);
    free(message);
    return status;
}

claim_status record_send(struct array *array, const struct array_layout *layout)
{
    unsigned hosts[MOST_HOSTS];
    const unsigned count = list_hosts(layout, hosts);
    return count == 1 && hosts[0] == 0 ? CLAIM_OK : send_to(array, hosts, count);
}

struct record_request {
    claim_array array;
    unsigned host;
};

/* The array may end, and its record be reused, until the lock is held. So it is looked up again. */
static claim_status answer_request(void *arg)
{
    const struct record_request *request = arg;
    struct array *array = array_find(request->array);
    if (array == NULL)
        return CLAIM_INVALID;
    struct store_lock *lock = atomic_load(&array->lock);
    if (lock == NULL)
        return FAIL(CLAIM_INVALID, "the array has not been made yet");
    store_lock_take(lock);
    const claim_status status =
        array_find(request->array) == NULL ? CLAIM_INVALID : send_to(array, &request->host, 1);
    store_lock_drop(lock);
    return status;
}

claim_status record_fetch(claim_array handle)
{
    struct record_request request = {handle, host_self()};
    return host_run(0, answer_request, &request, sizeof request);
}
