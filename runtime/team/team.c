/* The public calls that start a team and ask about it. */
#include "base/error.h"
#include "net/host.h"
#include "net/link.h"
#include "runtime/place/ancestry.h"
#include "runtime/schedule/activity.h"
#include "runtime/team/across_hosts.h"
#include "runtime/team/fork_join.h"

#include <claims/team.h>

static bool caller_is_in_team(const struct local_claim *local)
{
    if (host_self() == 0 && !local_claim_turn_is_taken(local))
        return false;
    struct ancestry ancestry;
    ancestry_of_caller(&ancestry);
    return ancestry_has_team(&ancestry, atomic_load(&local->id));
}

claim_status claim_team(claim_fn *fn, const void *arg, size_t size)
{
    struct worker *self = activity_worker("claim_team");
    if (self == NULL || closure_check("claim_team", fn, arg, size) != CLAIM_OK)
        return CLAIM_INVALID;
    struct local_claim *local = atomic_load(&worker_place(self)->claim);
    if (caller_is_in_team(local))
        return FAIL(CLAIM_INVALID, "claim_team was called inside a team of the same claim");

    uint32_t serial = 0;
    claim_status status = team_take_turn(local, &serial);
    if (status != CLAIM_OK)
        return status;
    const struct closure closure = {fn, arg, size, NULL};
    if (local_claim_spans_hosts(local)) {
        status = team_run_across_hosts(local, serial, &closure);
    } else {
        struct team *team = team_prepare(local, NULL);
        status = team != NULL ? team_run(local, team, &closure) : CLAIM_NO_MEMORY;
    }
    team_end_turn(local);
    return status;
}

unsigned claim_team_rank(void)
{
    const struct team_member *member = running_member(this_worker);
    return member != NULL ? member->public_rank : 0;
}

unsigned claim_team_size(void)
{
    const struct team_member *member = running_member(this_worker);
    return member != NULL ? member->team->public_count : 1;
}

unsigned claim_team_place_rank(void)
{
    const struct team_member *member = running_member(this_worker);
    return member != NULL ? member->place_rank : 0;
}

unsigned claim_team_place_size(void)
{
    const struct team_member *member = running_member(this_worker);
    return member != NULL ? member->place_size : 1;
}

claim_status claim_team_communicator(int *handle)
{
    const struct team_member *member = running_member(this_worker);
    if (member == NULL || handle == NULL)
        return FAIL(CLAIM_INVALID, "a communicator is made by all members of a team together");
    const struct transport *transport = atomic_load(&link_transport);
    if (transport == NULL)
        return FAIL(CLAIM_INVALID,
                    "there is no communicator without an MPI launcher and claim_main");
    /* MPI would block for good if a member stayed away; this fails instead. */
    const claim_status status = claim_all_reduce(NULL, 0, CLAIM_U8, CLAIM_MAX);
    const struct team *team = member->team;
    *handle = -1;
    if (status != CLAIM_OK || member->rank != team->root)
        return status;
    const struct team_roster *across = team->across;
    const unsigned count = across != NULL ? across->host_count : 1;
    unsigned hosts[MOST_HOSTS];
    for (unsigned i = 0; i < count; i++)
        hosts[i] = across != NULL ? across->hosts[i].host : host_self();
    *handle = across != NULL ? (int)(across->claim_id % TRANSPORT_TAGS) : 0;
    const char *why = transport->communicator(hosts, count, handle);
    return why == NULL ? CLAIM_OK : FAIL(CLAIM_SYSTEM, "%s", why);
}
