/* What the roots of a team across hosts tell each other. A merge is a dissemination: in round r, a
 * host sends all it knows to the one 2^r after it. An or does not mind hearing things twice. */
#include "runtime/team/team_hosts.h"

#include "base/error.h"
#include "net/host.h"
#include "net/link.h"

#include <stdlib.h>

enum note_kind { NOTE_OF_MERGE, NOTE_RESIGNS, NOTE_PASSES_ON };

struct label {
    uint64_t claim_id;
    uint32_t serial;
    uint32_t number; /* of its merge; in a resignation, of the first that will not come */
    uint32_t purpose;
    enum note_kind kind;
    claim_status failure; /* for which a host resigns; the note's bytes are the sentence */
};

struct note {
    struct label label;
    unsigned from;
    size_t size;
    LIST_ENTRY(note) link;
    unsigned char bytes[];
};

static pthread_mutex_t notes_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static LIST_HEAD(, note) notes;
static _Atomic uint64_t notes_received;
static struct gate note_arrived;
static atomic_bool lost_a_note; /* for want of memory; every merge then fails, so none hangs */

static void on_note(struct packet *packet)
{
    const struct label *label = packet->head;
    if (group_find(label->claim_id) == NULL)
        return;
    struct note *note = malloc(sizeof *note + packet->body_size);
    if (note != NULL) {
        *note = (struct note){.label = *label, .from = packet->from, .size = packet->body_size};
        packet_take_body(packet, note->bytes);
    }
    pthread_mutex_lock(&notes_lock);
    if (note != NULL)
        LIST_INSERT_HEAD(&notes, note, link);
    else
        atomic_store(&lost_a_note, true);
    atomic_fetch_add(&notes_received, 1);
    pthread_mutex_unlock(&notes_lock);
    gate_notify(&note_arrived);
}

struct vigil {
    struct label label;
    unsigned from;
    uint64_t notes_seen;
    struct note *found;
};

static bool answers(const struct note *note, const struct vigil *vigil)
{
    const struct label *label = &note->label;
    if (note->from != vigil->from || label->claim_id != vigil->label.claim_id ||
        label->serial != vigil->label.serial)
        return false;
    if (label->kind == NOTE_RESIGNS && vigil->label.kind == NOTE_OF_MERGE)
        return label->number <= vigil->label.number;
    return label->kind == vigil->label.kind && label->number == vigil->label.number;
}

static bool take_note(void *arg)
{
    struct vigil *vigil = arg;
    if (atomic_load(&notes_received) == vigil->notes_seen)
        return false;
    pthread_mutex_lock(&notes_lock);
    vigil->notes_seen = atomic_load(&notes_received);
    LIST_FOREACH (vigil->found, &notes, link)
        if (answers(vigil->found, vigil))
            break;
    if (vigil->found != NULL)
        LIST_REMOVE(vigil->found, link);
    pthread_mutex_unlock(&notes_lock);
    return vigil->found != NULL || atomic_load(&lost_a_note);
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

static claim_status absorb(const struct note *note, uint32_t purpose, unsigned char *bytes,
                           size_t size)
{
    if (note == NULL)
        return FAIL_NO_MEMORY("a message of a team");
    if (note->label.failure != CLAIM_OK)
        return FAIL(note->label.failure, "%s", (const char *)note->bytes);
    if (note->label.kind == NOTE_RESIGNS)
        return FAIL(CLAIM_INVALID, "%s", TEAM_MEMBER_RETURNED);
    if (note->label.purpose != purpose || note->size != size)
        return FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE);
    or_into(bytes, note->bytes, size);
    return CLAIM_OK;
}

static unsigned host_after(const struct span *span, unsigned distance)
{
    return span->hosts[(span->own_index + distance) % span->host_count];
}

claim_status span_merge(struct span *span, uint32_t purpose, void *bytes, size_t size)
{
    const struct label label = {span->claim_id, span->serial, span->exchanges, purpose,
                                .kind = NOTE_OF_MERGE};
    for (unsigned distance = 1; distance < span->host_count; distance *= 2) {
        struct payload body = {bytes, size, NULL};
        if (!payload_keep(&body, sizeof label))
            return CLAIM_NO_MEMORY;
        link_send(host_after(span, distance), on_note, &label, sizeof label, body);

        struct vigil vigil = {label, host_after(span, span->host_count - distance), 0, NULL};
        gate_wait(&note_arrived, take_note, &vigil);
        const claim_status status = absorb(vigil.found, purpose, bytes, size);
        free(vigil.found);
        if (status != CLAIM_OK)
            return status;
    }
    span->exchanges++;
    return CLAIM_OK;
}

/* The team's nearest host above or below this one; this one if there is none. */
static unsigned neighbor(const struct span *span, bool above)
{
    const unsigned self = host_self();
    unsigned nearest = self;
    for (const unsigned *host = span->hosts; host < span->hosts + span->host_count; host++)
        if (*host != self && (*host > self) == above &&
            (nearest == self || (*host < nearest) == above))
            nearest = *host;
    return nearest;
}

void span_await_lower_hosts(const struct span *span)
{
    if (!span->may_pause)
        return;
    struct vigil vigil = {.label = {span->claim_id, span->serial, .kind = NOTE_PASSES_ON},
                          .from = neighbor(span, false)};
    if (vigil.from != host_self())
        gate_wait(&note_arrived, take_note, &vigil);
    free(vigil.found);
}

void span_pass_on(struct span *span)
{
    if (!span->may_pause || span->has_passed_on)
        return;
    span->has_passed_on = true;
    const struct label label = {span->claim_id, span->serial, .kind = NOTE_PASSES_ON};
    const unsigned next = neighbor(span, true);
    if (next != host_self())
        link_send(next, on_note, &label, sizeof label, (struct payload){0});
}

/* Those up to team `serial`, or all if that is NULL. */
static void drop_notes(uint64_t claim_id, const uint32_t *serial)
{
    pthread_mutex_lock(&notes_lock);
    for (struct note *note = LIST_FIRST(&notes), *next; note != NULL; note = next) {
        next = LIST_NEXT(note, link);
        if (note->label.claim_id == claim_id &&
            (serial == NULL || (int32_t)(note->label.serial - *serial) <= 0)) {
            LIST_REMOVE(note, link);
            free(note);
        }
    }
    pthread_mutex_unlock(&notes_lock);
}

void span_resign(struct span *span, claim_status status)
{
    span_pass_on(span);
    const struct label label = {span->claim_id, span->serial, span->exchanges, .kind = NOTE_RESIGNS,
                                .failure = status};
    const struct payload why = {claim_error(), status != CLAIM_OK ? strlen(claim_error()) + 1 : 0,
                                NULL};
    for (unsigned distance = 1; distance < span->host_count; distance *= 2)
        link_send(host_after(span, distance), on_note, &label, sizeof label, why);
    drop_notes(span->claim_id, &span->serial);
}

void span_forget(uint64_t claim_id)
{
    drop_notes(claim_id, NULL);
}

unsigned span_index_of(const struct span *span, const struct place *place)
{
    const uint64_t id = place_handle(place).id;
    unsigned index = atomic_load(&place->index); /* right unless the order has just changed */
    if (index < span->place_count && span->places[index].id == id)
        return index;
    for (index = 0; index < span->place_count && span->places[index].id != id;)
        index++;
    return index;
}
