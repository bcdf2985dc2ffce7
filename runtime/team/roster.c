#include "runtime/team/roster.h"

#include "base/handle.h"
#include "net/host.h"

#include <stdlib.h>

static void list_hosts(struct team_roster *roster)
{
    unsigned first_places[MOST_HOSTS];
    for (unsigned host = 0; host < host_count(); host++)
        first_places[host] = roster->place_count;
    for (unsigned i = roster->place_count; i-- > 0;) {
        unsigned *first = &first_places[handle_host(roster->places[i].place.id)];
        roster->places[i].next_on_host = *first;
        *first = i;
    }
    for (unsigned i = 0; i < roster->place_count; i++) {
        const unsigned host = handle_host(roster->places[i].place.id);
        if (first_places[host] == i)
            roster->hosts[roster->host_count++] = (struct roster_host){host, i};
    }
}

static void find_own_position(struct team_roster *roster)
{
    unsigned higher = MOST_HOSTS;
    roster->higher_index = roster->host_count;
    for (unsigned i = 0; i < roster->host_count; i++) {
        const unsigned host = roster->hosts[i].host;
        if (host == host_self())
            roster->own_index = i;
        if (host < roster->hosts[roster->lowest_index].host)
            roster->lowest_index = i;
        if (host > host_self() && host < higher) {
            higher = host;
            roster->higher_index = i;
        }
    }
}

struct team_roster *roster_create(uint64_t claim_id, const claim_place *places, unsigned count)
{
    struct team_roster *roster =
        calloc(1, sizeof *roster + count * (sizeof *roster->places + sizeof *roster->hosts));
    if (roster == NULL)
        return NULL;
    roster->claim_id = claim_id;
    roster->is_new = true;
    roster->place_count = count;
    roster->hosts = (struct roster_host *)(roster->places + count);
    for (unsigned i = 0; i < count; i++)
        roster->places[i].place = places[i];
    list_hosts(roster);
    find_own_position(roster);
    return roster;
}

void roster_count_ranks(struct team_roster *roster)
{
    roster->member_count = 0;
    for (unsigned i = 0; i < roster->place_count; i++) {
        struct roster_place *each = &roster->places[i];
        each->first_rank = roster->member_count;
        roster->member_count += each->size;
        if (each->next_on_host < roster->place_count)
            roster->places[each->next_on_host].first_member = each->first_member + each->size;
    }
}

const struct roster_place *roster_place_of(const struct team_roster *roster, unsigned rank)
{
    unsigned low = 0, high = roster->place_count;
    while (high - low > 1) {
        const unsigned middle = (low + high) / 2;
        if (roster->places[middle].first_rank <= rank)
            low = middle;
        else
            high = middle;
    }
    return &roster->places[low];
}
