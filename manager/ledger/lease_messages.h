/* Takes in what clients say of their leases. A request only joins the queue here. */
#pragma once

#include "manager/ledger/state.h"

message_handler on_open, on_request, on_end_of_change, on_released, on_want_more, on_close;
message_handler on_cancel;
message_handler on_job_part;
