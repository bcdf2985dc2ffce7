/* The messages between the root members of a team across hosts. A merge is a dissemination: in
 * round r, a host sends all it knows to the one 2^r after it. It may receive the same bytes twice,
 * which a bitwise or allows. */
#include "runtime/team/team_hosts.h"

#include "base/error.h"
#include "base/lock.h"
#include "net/host.h"
#include "net/link.h"

#include <stdlib.h>

enum note_kind { NOTE_OF_MERGE, NOTE_LEAVES, NOTE_PASSES_ON };

struct note_header {
    uint64_t claim_id;
    uint32_t serial;
    uint32_t number; /* of its merge; for NOTE_LEAVES, of the first merge that will not come */
    uint32_t purpose;
    enum note_kind kind;
    claim_status failure; /* why a host leaves; the note's bytes are the error message */
};

struct team_note {
    struct note_header header;
    unsigned from;
    size_t size;
    LIST_ENTRY(team_note) link;
    unsigned char bytes[];
};

static LIST_HEAD(, team_note) notes;
static _Atomic uint64_t notes_received;
static struct wait_queue note_arrived;
static atomic_bool lost_a_note; /* for want of memory; every merge then fails, so none hangs */

static void forget_parent(void)
{
    LIST_INIT(&notes);
}

PROCESS_LOCK(notes_lock, forget_parent);

static void on_note(struct packet *packet)
{
    const struct note_header *header = packet->head;
    if (local_claim_find(header->claim_id) == NULL)
        return;
    struct team_note *note = malloc(sizeof *note + packet->body_size);
    if (note != NULL) {
        *note =
            (struct team_note){.header = *header, .from = packet->from, .size = packet->body_size};
        packet_take_body(packet, note->bytes);
    }
    process_lock(&notes_lock);
    if (note != NULL)
        LIST_INSERT_HEAD(&notes, note, link);
    else
        atomic_store(&lost_a_note, true);
    atomic_fetch_add(&notes_received, 1);
    process_unlock(&notes_lock);
    wait_queue_notify(&note_arrived);
}

struct awaited_note {
    struct note_header header;
    unsigned from;
    uint64_t notes_seen;
    struct team_note *found;
};

static bool matches(const struct team_note *note, const struct awaited_note *awaited)
{
    const struct note_header *header = &note->header;
    if (note->from != awaited->from || header->claim_id != awaited->header.claim_id ||
        header->serial != awaited->header.serial)
        return false;
    if (header->kind == NOTE_LEAVES && awaited->header.kind == NOTE_OF_MERGE)
        return header->number <= awaited->header.number;
    return header->kind == awaited->header.kind && header->number == awaited->header.number;
}

static bool take_note(void *arg)
{
    struct awaited_note *awaited = arg;
    if (atomic_load(&notes_received) == awaited->notes_seen)
        return false;
    process_lock(&notes_lock);
    awaited->notes_seen = atomic_load(&notes_received);
    LIST_FOREACH (awaited->found, &notes, link)
        if (matches(awaited->found, awaited))
            break;
    if (awaited->found != NULL)
        LIST_REMOVE(awaited->found, link);
    process_unlock(&notes_lock);
    return awaited->found != NULL || atomic_load(&lost_a_note);
}

static void or_into(unsigned char *restrict bytes, const unsigned char *restrict more, size_t size)
{
    size_t at = 0;
    for (; at + CACHE_LINE <= size; at += CACHE_LINE) /* a fixed count is vectorized at -O2 */
        for (size_t i = 0; i < CACHE_LINE; i++)
            bytes[at + i] |= more[at + i];
    for (; at < size; at++)
        bytes[at] |= more[at];
}

static claim_status absorb(const struct team_note *note, uint32_t purpose, unsigned char *bytes,
                           size_t size)
{
    if (note == NULL)
        return FAIL_NO_MEMORY("a message of a team");
    if (note->header.failure != CLAIM_OK)
        return FAIL(note->header.failure, "%s", (const char *)note->bytes);
    if (note->header.kind == NOTE_LEAVES)
        return FAIL(CLAIM_INVALID, "%s", TEAM_MEMBER_RETURNED);
    if (note->header.purpose != purpose || note->size != size)
        return FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE);
    or_into(bytes, note->bytes, size);
    return CLAIM_OK;
}

static unsigned host_after(const struct team_hosts *across, unsigned distance)
{
    return across->hosts[(across->own_index + distance) % across->host_count];
}

claim_status team_hosts_merge(struct team_hosts *across, uint32_t purpose, void *bytes, size_t size)
{
    const struct note_header header = {across->claim_id, across->serial, across->exchanges, purpose,
                                       .kind = NOTE_OF_MERGE};
    for (unsigned distance = 1; distance < across->host_count; distance *= 2) {
        struct payload body = {bytes, size, NULL};
        if (!payload_keep(&body, sizeof header))
            return CLAIM_NO_MEMORY;
        link_send(host_after(across, distance), on_note, &header, sizeof header, body);

        struct awaited_note awaited = {header, host_after(across, across->host_count - distance), 0,
                                       NULL};
        wait_queue_wait(&note_arrived, take_note, &awaited);
        const claim_status status = absorb(awaited.found, purpose, bytes, size);
        free(awaited.found);
        if (status != CLAIM_OK)
            return status;
    }
    across->exchanges++;
    return CLAIM_OK;
}

/* The team's nearest host above or below this one; this one if there is none. */
static unsigned neighbor(const struct team_hosts *across, bool above)
{
    const unsigned self = host_self();
    unsigned nearest = self;
    for (const unsigned *host = across->hosts; host < across->hosts + across->host_count; host++)
        if (*host != self && (*host > self) == above &&
            (nearest == self || (*host < nearest) == above))
            nearest = *host;
    return nearest;
}

void team_hosts_await_lower_hosts(const struct team_hosts *across)
{
    if (!across->may_pause)
        return;
    struct awaited_note awaited = {
        .header = {across->claim_id, across->serial, .kind = NOTE_PASSES_ON},
        .from = neighbor(across, false)};
    if (awaited.from != host_self())
        wait_queue_wait(&note_arrived, take_note, &awaited);
    free(awaited.found);
}

void team_hosts_pass_on(struct team_hosts *across)
{
    if (!across->may_pause || across->has_passed_on)
        return;
    across->has_passed_on = true;
    const struct note_header header = {across->claim_id, across->serial, .kind = NOTE_PASSES_ON};
    const unsigned next = neighbor(across, true);
    if (next != host_self())
        link_send(next, on_note, &header, sizeof header, (struct payload){0});
}

/* Those up to team `serial`, or all if that is NULL. */
static void drop_notes(uint64_t claim_id, const uint32_t *serial)
{
    process_lock(&notes_lock);
    for (struct team_note *note = LIST_FIRST(&notes), *next; note != NULL; note = next) {
        next = LIST_NEXT(note, link);
        if (note->header.claim_id == claim_id &&
            (serial == NULL || (int32_t)(note->header.serial - *serial) <= 0)) {
            LIST_REMOVE(note, link);
            free(note);
        }
    }
    process_unlock(&notes_lock);
}

void team_hosts_leave(struct team_hosts *across, claim_status status)
{
    team_hosts_pass_on(across);
    const struct note_header header = {across->claim_id, across->serial, across->exchanges,
                                       .kind = NOTE_LEAVES, .failure = status};
    const struct payload why = {claim_error(), status != CLAIM_OK ? strlen(claim_error()) + 1 : 0,
                                NULL};
    for (unsigned distance = 1; distance < across->host_count; distance *= 2)
        link_send(host_after(across, distance), on_note, &header, sizeof header, why);
    drop_notes(across->claim_id, &across->serial);
}

void team_hosts_forget(uint64_t claim_id)
{
    drop_notes(claim_id, NULL);
}

unsigned team_hosts_index_of(const struct team_hosts *across, const struct place *place)
{
    const uint64_t id = place_handle(place).id;
    unsigned index = atomic_load(&place->index); /* right unless the order has just changed */
    if (index < across->place_count && across->places[index].id == id)
        return index;
    for (index = 0; index < across->place_count && across->places[index].id != id;)
        index++;
    return index;
}
