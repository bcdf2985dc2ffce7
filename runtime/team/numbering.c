/* Hosts tell each other only the sizes that differ from the roster's, by dissemination: in round r,
 * a host sends all that it has learnt to the one 2^r after it. */
#include "runtime/team/numbering.h"

#include "runtime/team/mail.h"

#include <stdlib.h>

struct place_size {
    unsigned index, size;
};

struct size_changes {
    struct team_roster *roster;
    struct place_size *list; /* with room for every place, as each changes once at most */
    size_t count;
};

static claim_status note_size(struct size_changes *changes, struct place_size news)
{
    struct team_roster *roster = changes->roster;
    if (roster->places[news.index].size == news.size)
        return CLAIM_OK;
    if (changes->list == NULL)
        changes->list = malloc(roster->place_count * sizeof *changes->list);
    if (changes->list == NULL)
        return FAIL_NO_MEMORY("the sizes of a team's places");
    roster->places[news.index].size = news.size;
    changes->list[changes->count++] = news;
    return CLAIM_OK;
}

static claim_status note_own_sizes(struct size_changes *changes, const struct team *team)
{
    claim_status status = CLAIM_OK;
    unsigned index = roster_first_own_place(changes->roster);
    for (unsigned rank = 0; rank < team->count && status == CLAIM_OK;
         rank += team->members[rank].place_size) {
        status = note_size(changes, (struct place_size){index, team->members[rank].place_size});
        index = changes->roster->places[index].next_on_host;
    }
    return status;
}

static claim_status trade(const struct team_call *call, struct size_changes *changes,
                          unsigned distance)
{
    const unsigned own = changes->roster->own_index, hosts = changes->roster->host_count;
    struct letter *letter = NULL;
    claim_status status = mail_send_copy(call, FIRST_OF_HOST + (own + distance) % hosts, 0,
                                         changes->list, changes->count * sizeof *changes->list);
    if (status == CLAIM_OK)
        status = mail_receive(call, FIRST_OF_HOST + (own + hosts - distance) % hosts, 0, &letter);
    const size_t count = letter != NULL ? letter->size / sizeof(struct place_size) : 0;
    for (size_t i = 0; i < count && status == CLAIM_OK; i++)
        status = note_size(changes, ((const struct place_size *)letter->bytes)[i]);
    free(letter);
    return status;
}

claim_status team_renumber(struct team *team)
{
    /* The root stands in for the first member, in a call before that member's first. */
    const struct team_call call = {.member = &team->members[0]};
    atomic_store(&call.member->worker, this_worker);
    struct size_changes changes = {team->across, NULL, 0};
    claim_status status = note_own_sizes(&changes, team);
    for (unsigned distance = 1; distance < team->across->host_count && status == CLAIM_OK;
         distance *= 2)
        status = trade(&call, &changes, distance);
    free(changes.list);
    if (status != CLAIM_OK)
        return call_fail(&call, status);
    if (changes.count > 0) {
        roster_count_ranks(team->across);
        team->has_ranks = false;
    }
    return CLAIM_OK;
}
