/* A client's messages to its manager, and the answers. All need the client's lock. */
#pragma once

#include "manager/client/state.h"

/* Each replaces what is in the outbox. */
struct wire_buffer *client_begin(struct client *client, enum wire_type type);
void client_write_greeting(struct client *client);
void client_write_call(struct client *client, struct call *call);

/* True if the program is interrupted and the manager has yet to hear of it. */
bool client_write_cancel(struct client *client, struct call *call);

/* As client_look(), but only begins the message. False if there is nothing to tell. */
bool client_write_new_mask(struct client *client);

void client_take_answer(struct client *client, struct wire_reader *message);
