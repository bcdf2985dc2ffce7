/* The places of a team across hosts, and the ranks of their members. Each host keeps the roster of
 * a claim's last team, so that the next needs to be told only what has changed. */
#pragma once

#include <claims/types.h>

struct roster_place {
    claim_place place;
    unsigned size;         /* its members; 0 before the first numbering */
    unsigned first_rank;   /* in the team */
    unsigned first_member; /* on its host, where members are in the order of their ranks */
    unsigned next_on_host; /* the index of that place, or `place_count` */
};

struct roster_host {
    unsigned host;
    unsigned first_place; /* an index */
};

/* Free it with free(). */
struct team_roster {
    uint64_t claim_id;
    uint32_t serial; /* the claim's turn in which the team runs, or ran */
    bool is_new;     /* no team has run with it */
    bool renumbers;  /* the places' sizes may differ from the last team's */

    /* Set on the host that started the last team, if it succeeded: all its hosts then have this. */
    bool is_shared;
    uint64_t version; /* there, the local claim's at the start */

    unsigned place_count, host_count, member_count;
    unsigned own_index, lowest_index; /* in `hosts`: this host, and that with the lowest number */
    unsigned higher_index;            /* that with the next number above this one, or host_count */
    struct roster_host *hosts;        /* in the order of their first places */
    struct roster_place places[];     /* in the claim's order */
};

/* NULL if there is no memory. */
struct team_roster *roster_create(uint64_t claim_id, const claim_place *places, unsigned count);

/* After the sizes have changed. */
void roster_count_ranks(struct team_roster *roster);

const struct roster_place *roster_place_of(const struct team_roster *roster, unsigned rank);

static inline unsigned roster_first_own_place(const struct team_roster *roster)
{
    return roster->hosts[roster->own_index].first_place;
}
