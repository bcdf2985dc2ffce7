#include "manager/client/channel.h"

#include "base/interrupt.h"
#include "manager/client/launch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* A manager may exit, or be killed, between any two steps of connecting. */
enum { MOST_ATTEMPTS = 20, READ_BYTES = 4096 };

void channel_close(struct channel *channel)
{
    if (channel == NULL || --channel->references > 0)
        return;
    descriptor_close_if(channel->socket, channel->file);
    wire_release(&channel->inbox);
    free(channel);
}

static ssize_t send_with(int socket, struct iovec bytes, int descriptor)
{
    if (descriptor < 0)
        return send(socket, bytes.iov_base, bytes.iov_len, MSG_NOSIGNAL);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    const struct msghdr message = {.msg_iov = &bytes,
                                   .msg_iovlen = 1,
                                   .msg_control = control,
                                   .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

bool channel_send(struct channel *channel, const struct wire_buffer *messages, int descriptor)
{
    if (wire_size(messages) > 0 && !channel_is_open(channel))
        return false;
    for (size_t sent = 0; !messages->failed && sent < wire_size(messages); descriptor = -1) {
        const struct iovec rest = {wire_bytes(messages) + sent, wire_size(messages) - sent};
        const ssize_t count = TEMP_FAILURE_RETRY(send_with(channel->socket, rest, descriptor));
        if (count < 0)
            return false;
        sent += (size_t)count;
    }
    return !messages->failed;
}

enum reception channel_receive(struct channel *channel, bool wait)
{
    struct wire_buffer *inbox = &channel->inbox;
    if (!wire_reserve(inbox, READ_BYTES))
        return HUNG_UP;
    /* A sleeper in recv() is also woken, for nothing, when the manager reads what it sent. */
    struct pollfd readable = {channel->socket, POLLIN, 0};
    int ready = 1;
    while (wait && (ready = poll(&readable, 1, 1000)) < 0 && errno == EINTR && !is_interrupted())
        continue;
    if (ready == 0)
        return channel_is_open(channel) ? NOTHING_YET : HUNG_UP;
    if (!channel_is_open(channel))
        return HUNG_UP;
    const ssize_t count =
        recv(channel->socket, inbox->data + inbox->end, inbox->capacity - inbox->end, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? NOTHING_YET : HUNG_UP;
    inbox->end += (size_t)count;
    return RECEIVED;
}

claim_status channel_goodbye(struct wire_reader *message)
{
    const claim_status status = wire_below(message, CLAIM_FAILED);
    return FAIL(status != CLAIM_OK ? status : CLAIM_SYSTEM, "the manager refused: %s",
                wire_text(message));
}

claim_status channel_silence(void)
{
    return FAIL(CLAIM_SYSTEM, "the manager has not answered for %d s; it may be stopped",
                SILENT_SECONDS);
}

claim_status channel_next(struct channel *channel, bool wait, struct wire_reader *message)
{
    for (int silence = 0; silence < SILENT_SECONDS;) {
        const enum wire_arrival arrival = wire_take(&channel->inbox, UINT32_MAX, message);
        if (arrival == WIRE_COMPLETE)
            return message->type == WIRE_GOODBYE ? channel_goodbye(message) : CLAIM_OK;
        if (arrival != WIRE_INCOMPLETE)
            return FAIL(CLAIM_SYSTEM, "what answers at the manager's socket is not claimsd");
        const enum reception reception = channel_receive(channel, wait);
        if ((channel->hung_up = reception == HUNG_UP))
            return FAIL(CLAIM_SYSTEM, "the manager has gone");
        if (reception == NOTHING_YET && !wait) {
            *message = (struct wire_reader){0};
            return CLAIM_OK;
        }
        silence += reception == NOTHING_YET;
    }
    return channel_silence();
}

/* Consumes `socket`. */
static claim_status adopt(int socket, struct channel **out)
{
    if ((*out = malloc(sizeof **out)) == NULL) {
        close(socket);
        return FAIL_NO_MEMORY("a connection to the manager");
    }
    **out = (struct channel){.socket = socket, .file = descriptor_file(socket), .references = 1};
    return CLAIM_OK;
}

claim_status channel_dial(const struct address *address, struct channel **out)
{
    *out = NULL;
    launch_let_others_go_first(address);
    int socket;
    const claim_status status = address_connect(address, &socket);
    if (status != CLAIM_OK || socket < 0)
        return status == CLAIM_OK && address->on_demand ? launch_manager(address) : status;
    (void)fcntl(socket, F_SETFL, O_NONBLOCK);
    return adopt(socket, out);
}

/* Consumes `socket`. If the manager hangs up, *out is NULL and the call succeeds. */
static claim_status greet(int socket, const struct wire_buffer *greeting, int descriptor,
                          struct wire_reader *welcome, struct channel **out)
{
    struct channel *channel;
    if (adopt(socket, &channel) != CLAIM_OK)
        return CLAIM_NO_MEMORY;
    /* If it cannot be sent, the reason may be waiting to be read. */
    (void)channel_send(channel, greeting, descriptor);
    const claim_status status = channel_next(channel, true, welcome);
    const bool hung_up = channel->hung_up;
    if (status == CLAIM_OK)
        *out = channel;
    else
        channel_close(channel);
    return hung_up ? CLAIM_OK : status;
}

claim_status channel_open(const struct address *address, const struct wire_buffer *greeting,
                          int descriptor, struct wire_reader *welcome, struct channel **out)
{
    *out = NULL;
    if (greeting->failed)
        return FAIL_NO_MEMORY("a greeting to the manager");
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        int socket;
        claim_status status = address_connect(address, &socket);
        if (status != CLAIM_OK || (socket < 0 && !address->on_demand))
            return status;
        status = socket < 0 ? launch_manager(address)
                            : greet(socket, greeting, descriptor, welcome, out);
        if (status != CLAIM_OK || *out != NULL)
            return status;
    }
    return FAIL(CLAIM_SYSTEM, "the manager at %s went away %d times in a row", address->text,
                MOST_ATTEMPTS);
}

claim_status channel_observe(struct address address, bool start, struct channel **out)
{
    address.on_demand &= start;
    struct wire_header header = {sizeof header, WIRE_VERSION, WIRE_OBSERVE};
    const struct wire_buffer greeting = {.data = (char *)&header, .end = sizeof header};
    struct wire_reader welcome;
    return channel_open(&address, &greeting, -1, &welcome, out);
}
