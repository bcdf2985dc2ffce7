/* A process as "name (pid N)", without control characters: the name is another user's text. */
#pragma once

#include "manager/ledger/ledger.h"

struct label {
    char text[PROCESS_NAME_CAPACITY + 24];
};

struct label label_of(const char *name, pid_t pid);
struct label holder_label(const struct holder *holder);
