#include "manager/client/link_socket.h"

#include "manager/client/launch.h"
#include "manager/client/messages.h"
#include "manager/client/usage.h"
#include "manager/protocol/nested_pool.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"

#include <poll.h>

/* A request that managers keep dying of must not be sent for ever. */
enum { MOST_QUICK_LOSSES = 50 };

/* Well below what a Unix socket takes in one piece. */
enum { ATOMIC_SEND_BYTES = 1024 };

static void disconnect(struct client *client, struct channel *channel)
{
    if (client->channel != channel)
        return;
    /* A watcher that polls a descriptor which the program has closed may never wake. */
    if (channel_is_open(channel))
        shutdown(channel->socket, SHUT_RDWR);
    else
        client->watched = false;
    client->channel = NULL;
    atomic_fetch_add(&client->shared_page->openings, 1); /* nobody will tell of room now */
    channel_close(channel);
    pthread_cond_broadcast(&client->answered);
}

static int64_t pause_and_double(pthread_cond_t *condition, int64_t pause)
{
    client_wait(condition, clock_now_ns() + pause);
    return 2 * pause < GRACE_NS ? 2 * pause : GRACE_NS;
}

/* A greeting is made under the lock, so one to a stopped manager would hold up the program. */
static bool reconnect(struct client *client)
{
    const struct address address = client->address;
    client->probing = true;
    client_unlock();
    struct channel *probe;
    const claim_status status = channel_observe(address, false, &probe);
    channel_close(probe);
    client_lock();
    client->probing = status != CLAIM_OK;
    if (status == CLAIM_OK && client->channel == NULL)
        (void)socket_link_connect(client);
    return client->channel != NULL;
}

/* Sleeps until the manager dies. A process that never calls again must still find the successor:
 * to hear its recalls and offers, and to repeat a release that died unread. */
static void *watch(void *argument)
{
    struct client *client = argument;
    pthread_setname_np(pthread_self(), "claims-watch");
    own_threads_add(1);
    client_lock();
    bool was_cut_off = false;
    for (int64_t pause = SLACK_NS;
         !client->watched || pthread_equal(client->watcher, pthread_self());) {
        client->watcher = pthread_self();
        client->watched = true;
        struct channel *channel = client->channel;
        if (channel != NULL && was_cut_off) {
            /* A manager also hangs up when CPUs go or come, and we may never reinvade. */
            was_cut_off = client->probing = false;
            client->next_mend = 0;
            if (client_write_new_mask(client))
                socket_link_tell(client);
        } else if (channel != NULL && !channel_is_open(channel)) {
            disconnect(client, channel);
        } else if (channel != NULL) {
            pause = SLACK_NS;
            client->probing = false;
            channel->references++;
            client_unlock();
            const int ready = poll(&(struct pollfd){channel->socket, POLLRDHUP, 0}, 1, -1);
            client_lock();
            was_cut_off = ready > 0;
            if (was_cut_off)
                disconnect(client, channel);
            channel_close(channel);
        } else if (!client->may_be_recorded) {
            client_wait(&client->channel_changed, NEVER);
        } else if (!reconnect(client)) {
            pause = pause_and_double(&client->channel_changed, pause);
        }
    }
    client_unlock();
    own_threads_add(-1);
    return NULL;
}

static claim_status start_watching(struct client *client)
{
    const int error = client_start_thread(client, watch, &client->watcher);
    if (error != 0)
        return FAIL(CLAIM_SYSTEM, "a thread to watch the manager cannot be started: %s",
                    strerror(error));
    client->watched = true;
    return CLAIM_OK;
}

static void *report_usage(void *argument)
{
    struct client *client = argument;
    pthread_setname_np(pthread_self(), "claims-usage");
    own_threads_add(1);
    for (uint32_t answered = 0;;) {
        const int64_t cpu_ns = usage_await_request(&client->shared_page->usage, &answered);
        client_lock();
        if (client->channel != NULL) {
            wire_put_number(client_begin(client, WIRE_USAGE), (uint64_t)cpu_ns);
            socket_link_tell(client);
        }
        client_unlock();
    }
    return NULL;
}

/* After each grant and greeting. Without the thread, a manager takes a process that it cannot see
 * for busy. */
static void report_if_needed(struct client *client)
{
    struct shared_page_usage *usage = &client->shared_page->usage;
    pthread_t thread;
    if (!LIST_EMPTY(&client->leases) && !atomic_load(&usage->reports) && usage_needs_reports(usage))
        atomic_store(&usage->reports, client_start_thread(client, report_usage, &thread) == 0);
}

/* A nested pool that has ended starts no manager, and its clients belong to the one outside. */
static bool leave_nested_pool(struct client *client)
{
    enum manager_choice choice;
    struct address outer;
    if (!nested_pool_has_address(&client->address) ||
        address_choose(client->machine, &choice, &outer) != CLAIM_OK || choice == MANAGER_PRIVATE ||
        strcmp(outer.text, client->address.text) == 0)
        return false;
    client->address = outer;
    return true;
}

static claim_status renew_closed_shared_page(struct client *client)
{
    if (descriptor_is(client->shared_page_descriptor, client->shared_page_file))
        return CLAIM_OK;
    const claim_status status =
        shared_page_renew(client->shared_page, client->machine->core_count, client->greeted_inode,
                          &client->shared_page_descriptor);
    if (status == CLAIM_OK)
        client->shared_page_file = descriptor_file(client->shared_page_descriptor);
    return status;
}

claim_status socket_link_connect(struct client *client)
{
    if (renew_closed_shared_page(client) != CLAIM_OK)
        return CLAIM_SYSTEM;
    if (client->greeted)
        launch_let_others_go_first(&client->address);
    /* The last manager's notices and offers are void. */
    for (unsigned core = 0; client->greeted && core < client->machine->core_count; core++)
        shared_page_wipe(&client->shared_page->mailboxes[core]);
    client_write_greeting(client);
    struct wire_reader welcome;
    const claim_status status =
        channel_open(&client->address, &client->outbox, client->shared_page_descriptor, &welcome,
                     &client->channel);
    if (client->channel == NULL)
        return leave_nested_pool(client) ? socket_link_connect(client) : status;
    client->greeted = true;
    client->greeted_inode = client->shared_page_file.inode;
    client->may_be_recorded = !LIST_EMPTY(&client->leases);
    report_if_needed(client);
    pthread_cond_broadcast(&client->channel_changed);
    if (client->may_be_recorded && !client->watched)
        (void)start_watching(client); /* if it fails, the next call says so */
    return CLAIM_OK;
}

static bool send_outbox(struct client *client, struct channel *channel)
{
    /* A long message goes in pieces, which a flush must not come between. */
    while (wire_size(&client->outbox) > ATOMIC_SEND_BYTES && atomic_load(&client->flushes) > 0)
        yield_cpu();
    return channel_send(channel, &client->outbox, -1);
}

void socket_link_flush(struct client *client)
{
    struct channel *channel = client->channel;
    struct wire_header header = {sizeof header, WIRE_VERSION, WIRE_RELEASED};
    const struct wire_buffer message = {.data = (char *)&header, .end = sizeof header};
    channel->references++;
    atomic_fetch_add(&client->flushes, 1);
    if (!client_send(client, channel, &message))
        disconnect(client, channel); /* the watcher finds the successor */
    channel_close(channel);
}

void socket_link_tell(struct client *client)
{
    wire_end(&client->outbox);
    if (client->channel != NULL && !send_outbox(client, client->channel))
        disconnect(client, client->channel);
    /* The greeting says it all. If no manager hears that now, the watcher goes on trying. */
    if (client->channel == NULL && !client->probing)
        (void)socket_link_connect(client);
}

static claim_status await_successor(struct client *client, const struct call *call)
{
    const int64_t end = clock_now_ns() + TAKEOVER_NS;
    for (int64_t pause = SLACK_NS; client->channel == NULL;) {
        const claim_status status = socket_link_connect(client);
        if (status != CLAIM_OK || client->channel != NULL)
            return status;
        if (call->optional || clock_now_ns() >= end)
            return CLAIM_SYSTEM;
        pause = pause_and_double(&client->answered, pause);
    }
    return CLAIM_OK;
}

/* Reads once, without the lock. Counts in `silence` the seconds in which nothing came. */
static claim_status read_answers(struct client *client, struct channel *channel, int *silence)
{
    channel->being_read = true;
    const enum reception reception = client_receive(channel);
    channel->being_read = false;
    pthread_cond_broadcast(&client->answered);
    *silence += reception == NOTHING_YET;

    claim_status status = CLAIM_OK;
    struct wire_reader message = {0};
    enum wire_arrival arrival = WIRE_FOREIGN;
    /* After a malformed answer the two ends disagree, until the next greeting tells all. */
    while (!message.failed &&
           (arrival = wire_take(&channel->inbox, UINT32_MAX, &message)) == WIRE_COMPLETE)
        if (message.type == WIRE_GOODBYE)
            status = channel_goodbye(&message);
        else if (client->channel == channel) /* or a later greeting has made the answer void */
            client_take_answer(client, &message);
    if (status != CLAIM_OK || reception == HUNG_UP || arrival != WIRE_INCOMPLETE)
        disconnect(client, channel);
    return status;
}

/* Ends when the call is answered or the channel is lost. */
static claim_status await_answer(struct client *client, struct channel *channel, struct call *call)
{
    claim_status status = CLAIM_OK;
    for (int silence = 0; status == CLAIM_OK && !call->done && client->channel == channel;) {
        if (silence >= SILENT_SECONDS && !call->in_line) {
            disconnect(client, channel);
            return channel_silence();
        }
        if (client_write_cancel(client, call)) {
            if (!send_outbox(client, channel))
                disconnect(client, channel);
        } else if (channel->being_read) {
            client_wait(&client->answered, NEVER);
        } else {
            status = read_answers(client, channel, &silence);
        }
    }
    return call->done ? CLAIM_OK : status;
}

claim_status socket_link_call(struct client *client, struct call *call)
{
    claim_status status = client->watched ? CLAIM_OK : start_watching(client);
    int quick_losses = 0;
    for (bool first = true; status == CLAIM_OK && !call->done; first = false) {
        if (!first || client->channel == NULL) {
            if ((status = await_successor(client, call)) != CLAIM_OK)
                break;
            client_write_call(client, call);
        }
        const int64_t sent = clock_coarse_ns();
        struct channel *channel = client->channel;
        channel->references++;
        client->may_be_recorded = true;
        if (send_outbox(client, channel))
            status = await_answer(client, channel, call);
        else
            disconnect(client, channel);
        channel_close(channel);
        quick_losses =
            !call->done && clock_coarse_ns() - sent < LONG_WAIT_NS ? quick_losses + 1 : 0;
        if (quick_losses == MOST_QUICK_LOSSES)
            status = FAIL(CLAIM_SYSTEM, "the manager keeps going away before it answers");
    }
    report_if_needed(client);
    return status;
}
