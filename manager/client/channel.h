/* A client's or an observer's connection to claimsd. */
#pragma once

#include "manager/protocol/connect.h"
#include "manager/protocol/timing.h"
#include "manager/protocol/wire.h"
#include "os-shim/descriptor.h"

struct channel {
    int socket;
    struct file_id file;
    struct wire_buffer inbox;
    unsigned references;
    bool being_read;
    bool hung_up; /* that is why channel_next() failed */
};

/* Connect, starting the manager if the address says so; send `greeting`, with `descriptor` unless
 * that is -1; and read the welcome. If no manager listens, *out is NULL, the call succeeds, and
 * claim_error() says so. */
claim_status channel_open(const struct address *address, const struct wire_buffer *greeting,
                          int descriptor, struct wire_reader *welcome, struct channel **out);

/* Connect, without a greeting, so that nothing done with the channel waits. If no manager listens,
 * *out is NULL; one is then started for the next call, if the address says so. */
claim_status channel_dial(const struct address *address, struct channel **out);

/* channel_open() for an observer. Only with `start` does it start a manager. */
claim_status channel_observe(struct address address, bool start, struct channel **out);

/* False once the program has closed the socket. The calls below then act as after a hang-up. */
static inline bool channel_is_open(const struct channel *channel)
{
    return descriptor_is(channel->socket, channel->file);
}

/* Drops a reference. NULL is allowed. */
void channel_close(struct channel *channel);

/* False if the connection is of no more use. Raises no signal. */
bool channel_send(struct channel *channel, const struct wire_buffer *messages, int descriptor);

enum reception { RECEIVED, NOTHING_YET, HUNG_UP };

/* Add to the inbox what has come. With `wait`, gives up after a second, or at a signal once the
 * program is interrupted. */
enum reception channel_receive(struct channel *channel, bool wait);

/* The next message. A GOODBYE is a failure, with the manager's reason. Without `wait`, message->at
 * is NULL if none has come. */
claim_status channel_next(struct channel *channel, bool wait, struct wire_reader *message);

/* Both record an error and return its status: the reason in a GOODBYE, and that nothing comes. */
claim_status channel_goodbye(struct wire_reader *message);
claim_status channel_silence(void);
