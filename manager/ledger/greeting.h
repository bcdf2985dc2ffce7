/* Takes in what a client says of itself, and of what it holds from an earlier connection. */
#pragma once

#include "manager/ledger/state.h"

message_handler on_hello, on_resume, on_ready, on_mask;
void holder_take_profile(struct manager *manager, struct holder *holder, struct profile *profile);
