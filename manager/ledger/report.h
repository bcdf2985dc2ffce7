/* What observers are told. observer.c reads the fields in the same order. */
#pragma once

#include "manager/ledger/state.h"

message_handler on_observe, on_snapshot, on_explain;
void report_change(struct manager *manager, unsigned core);
void report_commands(struct manager *manager);
void report_flush(struct manager *manager);
