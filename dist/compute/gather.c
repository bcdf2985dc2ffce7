/* Gather plans. A plan's handle is that of a private copy of its indices, so it moves, ends and
 * reaches other hosts as any array does. Its record there keeps a place_plan for each place. */
#include "base/error.h"
#include "dist/compute/gather_plan.h"
#include "dist/move/create.h"
#include "dist/storage/owned_pin.h"

#include <claims.h>
#include <stdlib.h>

enum { BEFORE_READING, AFTER_WRITING };

static claim_status check_operands(const struct array *source, const struct array *indices)
{
    const struct array_facts *facts = &indices->facts;
    const claim_type type = facts->item_size != 0 ? facts->item_type : facts->type;
    if (source->facts.claim.id != facts->claim.id)
        return FAIL(CLAIM_INVALID, "a gather plan needs two arrays of one claim");
    if (source->facts.item_size != 0)
        return FAIL(CLAIM_INVALID, "the source of a gather plan cannot be ragged");
    if (type != CLAIM_I32 && type != CLAIM_I64 && type != CLAIM_U32 && type != CLAIM_U64)
        return FAIL(CLAIM_INVALID, "the indices of a gather plan are integers of 32 or 64 bits");
    if (!pattern_splits_only_rows(&indices->now.layout->pattern) ||
        (facts->item_size != 0 && facts->dims > 1))
        return FAIL(CLAIM_INVALID, "the indices of a gather plan are split only by rows, and have "
                                   "one dimension if they are ragged");
    return CLAIM_OK;
}

claim_status claim_gather_create(claim_array source, claim_array indices, claim_gather *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "making a gather plan needs a place for the handle");
    struct array_pin pins[2];
    claim_status status = pins_take(2, (claim_array[]){source, indices}, pins);
    if (status != CLAIM_OK)
        return status;
    struct array_facts facts = pins[1].array->facts;
    const struct array_pattern *lies = &pins[1].array->now.layout->pattern;
    const struct array_window all = pattern_window(lies);
    const struct array_pattern pattern = pattern_of_window(lies, &all);
    status = check_operands(pins[0].array, pins[1].array);
    pins_drop(2, pins);
    facts.is_snapshot = false;
    facts.gathers_from = source;
    claim_array copy;
    if (status == CLAIM_OK)
        status = create_array(&facts, &pattern, &copy);
    if (status != CLAIM_OK)
        return status;
    status = claim_array_copy(copy, indices);
    if (status == CLAIM_OK)
        out->id = copy.id;
    else
        (void)claim_array_destroy(copy);
    return status;
}

claim_status claim_gather_destroy(claim_gather plan)
{
    return claim_array_destroy((claim_array){plan.id});
}

struct open_gather {
    struct owned_pin owned; /* of the indices; the source is open too */
    const struct array *source;
    const char *origin;            /* of the source's part here */
    const struct place_plan *plan; /* NULL at a place that has no part of either */
};

static bool is_stale(const struct place_plan *plan, const struct open_gather *open)
{
    return plan->indices_serial != open->owned.pin.array->now.serial ||
           plan->source_serial != open->source->now.serial;
}

/* The plan of the caller's place, if it is for the present blocks. */
static const struct place_plan *find_plan(const struct open_gather *open)
{
    struct array *indices = open->owned.pin.array;
    const claim_place here = claim_here();
    pthread_mutex_lock(&indices->notes_lock);
    const struct place_note *note = indices->notes;
    while (note != NULL && note->place.id != here.id)
        note = note->next;
    const struct place_plan *plan = (const struct place_plan *)note;
    plan = plan != NULL && !is_stale(plan, open) ? plan : NULL;
    pthread_mutex_unlock(&indices->notes_lock);
    return plan;
}

/* It replaces the place's last plan, and all stale ones. */
static void keep_plan(const struct open_gather *open, struct place_plan *plan)
{
    struct array *indices = open->owned.pin.array;
    pthread_mutex_lock(&indices->notes_lock);
    struct place_note **link = &indices->notes;
    while (*link != NULL) {
        struct place_note *note = *link;
        if (note->place.id != plan->note.place.id && !is_stale((struct place_plan *)note, open)) {
            link = &note->next;
            continue;
        }
        *link = note->next;
        place_plan_free(note);
    }
    *link = &plan->note;
    pthread_mutex_unlock(&indices->notes_lock);
}

static claim_status prepare(const struct team_call *call, struct open_gather *open)
{
    const struct array *indices = open->owned.pin.array;
    const unsigned own_part = layout_part_of(open->source->now.layout, claim_here());
    const bool takes_part =
        own_part != NO_PART || layout_part_of(indices->now.layout, claim_here()) != NO_PART;
    open->origin = own_part != NO_PART ? open->source->now.parts[own_part].storage.origin : NULL;
    open->plan = takes_part ? find_plan(open) : NULL;
    uint32_t votes[] = {takes_part && open->plan == NULL, call->purpose};
    claim_status status = claim_all_reduce(votes, 2, CLAIM_U32, CLAIM_SUM);
    if (status == CLAIM_OK && votes[1] != call->purpose * claim_team_size())
        return FAIL(CLAIM_INVALID, "the members of a team open different gather plans");
    if (status != CLAIM_OK || votes[0] == 0)
        return status;
    struct place_plan *plan = NULL;
    const bool leads = takes_part && call->member->place_rank == 0;
    status = place_plan_create(call, indices, open->source, leads ? &plan : NULL);
    if (plan != NULL)
        keep_plan(open, plan);
    if (status == CLAIM_OK)
        status = mail_meet_place(call, 0);
    open->plan = takes_part && status == CLAIM_OK ? find_plan(open) : NULL;
    return status;
}

static claim_gathered share_of(const struct place_plan *plan)
{
    static const size_t no_rows[1];
    if (plan == NULL)
        return (claim_gathered){.starts = no_rows};
    const size_t member = claim_team_place_rank(), members = claim_team_place_size();
    const size_t first = plan->rows * member / members, end = plan->rows * (member + 1) / members;
    return (claim_gathered){plan->values, plan->slots, plan->starts + first, end - first};
}

/* Leaves the plan open only if it succeeds. */
static claim_status open_arrays(claim_array indices, struct open_gather **out)
{
    struct open_gather *open = calloc(1, sizeof *open);
    if (open == NULL)
        return FAIL_NO_MEMORY("opening a gather plan");
    claim_status status = pin_take_long(indices, FOR_OPEN_PART, &open->owned.pin);
    if (status != CLAIM_OK) {
        free(open);
        return status;
    }
    owned_pin_add(&open->owned);
    const claim_array source = open->owned.pin.array->facts.gathers_from;
    claim_part part;
    status = source.id != 0 ? claim_array_open(source, &part)
                            : FAIL(CLAIM_INVALID, "that is no gather plan");
    if (status != CLAIM_OK) {
        (void)owned_pin_free(&open->owned);
        return status;
    }
    open->source = array_find(source);
    *out = open;
    return CLAIM_OK;
}

claim_status claim_gather_open(claim_gather plan, claim_gathered *out)
{
    struct team_call call;
    claim_status status = call_begin(&call, "claim_gather_open", call_purpose("open", plan.id, 0));
    if (status != CLAIM_OK)
        return status;
    if (out == NULL || owned_pin_find((claim_array){plan.id}, FOR_OPEN_PART) != NULL)
        return call_fail(&call,
                         FAIL(CLAIM_INVALID, "a gather plan is opened once, with a place for "
                                             "the result"));
    *out = share_of(NULL);
    struct open_gather *open = NULL;
    status = open_arrays((claim_array){plan.id}, &open);
    if (open == NULL)
        return call_fail(&call, status);
    call_keep_open(&call);
    status = prepare(&call, open);
    call_close(&call);
    if (status != CLAIM_OK) {
        (void)claim_gather_close(plan);
        return call_fail(&call, status);
    }
    *out = share_of(open->plan);
    return CLAIM_OK;
}

static struct open_gather *find_open(claim_gather plan)
{
    struct owned_pin *owned = owned_pin_find((claim_array){plan.id}, FOR_OPEN_PART);
    if (owned != NULL && owned->pin.array->facts.gathers_from.id != 0)
        return (struct open_gather *)owned;
    error_record("the calling activity does not have this gather plan open");
    return NULL;
}

claim_status claim_gather_close(claim_gather plan)
{
    struct open_gather *open = find_open(plan);
    if (open == NULL)
        return CLAIM_INVALID;
    (void)claim_array_close(open->owned.pin.array->facts.gathers_from);
    return owned_pin_free(&open->owned);
}

static struct letter *pack(const struct gather_peer *peer, const char *origin, size_t size)
{
    struct letter *letter = letter_create(peer->sent * size);
    if (letter == NULL)
        return NULL;
    char *next = letter->bytes;
    for (const struct element_run *run = peer->runs; run < peer->runs + peer->run_count; run++) {
        const char *from = origin + (size_t)run->offset * size;
        const size_t bytes = run->length * size;
        next = bytes == sizeof(double) ? mempcpy(next, from, sizeof(double))
                                       : mempcpy(next, from, bytes);
    }
    return letter;
}

static claim_status send_to_peer(const struct team_call *call, unsigned partner,
                                 const struct gather_peer *peer, const char *origin, size_t size)
{
    return peer->run_count == 1
               ? mail_lend(call, partner, 0, origin + (size_t)peer->runs->offset * size,
                           peer->sent * size)
               : mail_send(call, partner, 0, pack(peer, origin, size));
}

/* The members at the two places take turns with pairs, in a way that both can work out. */
static claim_status swap_with_peers(const struct team_call *call, const struct open_gather *open,
                                    bool sends)
{
    const struct team_member *self = call->member;
    const struct place_plan *plan = open->plan;
    const size_t size = open->source->facts.element_size;
    const uint64_t here = claim_here().id;
    claim_status status = CLAIM_OK;
    for (unsigned i = 0; i < plan->peer_count && status == CLAIM_OK; i++) {
        const struct gather_peer *peer = &plan->peers[i];
        const unsigned turn = (unsigned)(here + peer->place.id);
        struct place_ranks ranks;
        if (turn % self->place_size != self->place_rank)
            continue;
        status = mail_ranks_at(call, peer->place, &ranks);
        if (status != CLAIM_OK)
            break;
        const unsigned partner = ranks.first + turn % ranks.count;
        status = sends ? send_to_peer(call, partner, peer, open->origin, size)
                       : mail_receive_into(call, partner, 0, plan->values + peer->first_slot * size,
                                           peer->received * size);
    }
    return status;
}

static void copy_own_share(const struct team_member *self, const struct open_gather *open)
{
    const struct element_run own = open->plan->own;
    const size_t size = open->source->facts.element_size;
    const size_t first = own.length * self->place_rank / self->place_size;
    const size_t end = own.length * (self->place_rank + 1) / self->place_size;
    if (first < end)
        memcpy(open->plan->values + first * size,
               open->origin + ((size_t)own.offset + first) * size, (end - first) * size);
}

claim_status claim_gather_fetch(claim_gather plan)
{
    struct team_call call;
    claim_status status =
        call_begin(&call, "claim_gather_fetch", call_purpose("fetch", plan.id, 0));
    if (status != CLAIM_OK)
        return status;
    const struct open_gather *open = find_open(plan);
    if (open == NULL)
        return call_fail(&call, CLAIM_INVALID);
    if (open->plan == NULL)
        return CLAIM_OK;
    status = mail_meet_place(&call, BEFORE_READING);
    if (status == CLAIM_OK)
        status = swap_with_peers(&call, open, true);
    if (status == CLAIM_OK) {
        copy_own_share(call.member, open);
        status = swap_with_peers(&call, open, false);
    }
    mail_await_lent();
    return status == CLAIM_OK ? mail_meet_place(&call, AFTER_WRITING) : status;
}
