/* How shared commands and claims share the machine: whose turn it is, which cores teams keep from
 * plain claims, and what elastic claims make room for. The last two are left in the ledger. */
#pragma once

#include "manager/ledger/commands.h"

/* Room to work in, which only grows. All zero is empty. */
struct sharing {
    struct buffers buffers;
    struct shared_command **members; /* of teams, job by job */
    struct turn_team **teams;
    struct policy_load *loads;
    core_word *team_cpus;
    unsigned capacity, member_count, team_count;
    bool waits_for_elastic; /* a team does, so holders are to be watched for idleness */
    uint64_t digest;        /* of what it last left in the ledger */
};

/* Decides, and sends the commands their orders. Cheap when nothing has happened. True if the
 * policy has to be asked again. Call it by commands->deadline. */
bool sharing_review(struct sharing *sharing, struct commands *commands, int64_t now);
