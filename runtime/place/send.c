#include "runtime/place/send.h"

#include "base/error.h"
#include "os-shim/affinity.h"
#include "os-shim/manager/lineage.h"
#include "runtime/place/external_thread.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/queues.h"

#include <stdlib.h>

/* A finish with more outstanding than this is a bulk job, whose messages may be throttled. */
enum { FEW_PENDING = 4 };

claim_status message_check(const char *call, const struct closure *closure)
{
    const claim_serializer *serializer = closure->serializer;
    if (serializer != NULL &&
        (serializer->pack == NULL || serializer->unpack == NULL || serializer->release == NULL))
        return FAIL(CLAIM_INVALID, "%s needs a serializer with pack, unpack and release", call);
    return closure_check(call, closure->fn, closure->arg, closure->size);
}

static void run_unpacked(void *arg)
{
    struct parcel *parcel = arg;
    parcel->object = parcel->serializer.unpack(parcel->bytes, parcel->size);
    if (parcel->object != NULL)
        parcel->fn(parcel->object);
    else
        claim_fail(CLAIM_NO_MEMORY, "the serializer could not unpack the closure");
}

/* With an `owner`, from its stock. */
static struct parcel *create(struct place *place, claim_fn *fn, size_t size,
                             const claim_serializer *serializer, struct stock *owner)
{
    const size_t bytes = sizeof(struct parcel) + size;
    owner = size <= STOCK_BYTES - sizeof(struct parcel) ? owner : NULL;
    struct parcel *parcel = owner != NULL             ? stock_take(owner)
                            : size <= PTRDIFF_MAX / 2 ? malloc(bytes)
                                                      : NULL;
    if (parcel == NULL) {
        error_record("there is no memory for a closure of %zu bytes", size);
        return NULL;
    }
    *parcel = (struct parcel){
        .message = {.scope.pending = 1, .place = place, .fn = fn},
        .fn = fn,
        .size = size,
        .owner = owner,
    };
    if (serializer != NULL) {
        parcel->serializer = *serializer;
        parcel->message.fn = run_unpacked;
        parcel->message.arg = parcel;
    } else if (size > 0) {
        parcel->message.arg = parcel->bytes;
    }
    return parcel;
}

struct parcel *parcel_create(struct place *place, claim_fn *fn, size_t size,
                             const claim_serializer *serializer)
{
    return create(place, fn, size, serializer, NULL);
}

static struct parcel *wrap(struct place *place, const struct closure *closure, struct stock *owner)
{
    const claim_serializer *serializer = closure->serializer;
    const size_t size =
        serializer != NULL ? serializer->pack(closure->arg, NULL, 0) : closure->size;
    struct parcel *parcel = create(place, closure->fn, size, serializer, owner);
    if (parcel == NULL)
        return NULL;
    if (serializer != NULL)
        serializer->pack(closure->arg, parcel->bytes, size);
    else if (size > 0)
        memcpy(parcel->bytes, closure->arg, size);
    else
        parcel->message.arg = (void *)closure->arg;
    return parcel;
}

void message_borrow(struct parcel *parcel, struct place *lender)
{
    group_borrow(atomic_load(&atomic_load(&parcel->message.place->group)->id), &parcel->loan,
                 lender);
}

static void parcel_ended(struct scope *scope)
{
    struct parcel *parcel = (struct parcel *)scope;
    struct place *place = parcel->message.place;
    struct place *lender = parcel->loan.lender;
    if (parcel->object != NULL) {
        struct worker *self = this_worker;
        this_worker = &nobody; /* it is between activities, and cannot wait */
        parcel->serializer.release(parcel->object);
        this_worker = self;
    }
    if (lender != NULL) {
        message_borrow(parcel, NULL);
        place_exit(lender);
    }
    if (parcel->owner != NULL)
        stock_return(parcel->owner, parcel);
    else if (!parcel->kept)
        free(parcel);
    place_exit(place);
}

/* Its address is what marks a hop. */
static void hop_ended(struct scope *scope)
{
    parcel_ended(scope);
}

void parcel_adopt(struct parcel *parcel, struct scope *parent, bool hop)
{
    parcel->message.scope.parent = parent;
    parcel->message.scope.ended = hop ? hop_ended : parcel_ended;
}

struct scope *message_parent(const struct worker *self)
{
    if (self->refused_finishes > 0) {
        error_record("there is no memory for a finish");
        return NULL;
    }
    return self->scope->ended == hop_ended ? self->scope->parent : self->scope;
}

bool message_count_in(struct scope *parent)
{
    return atomic_fetch_add(&parent->pending, 1) < FEW_PENDING;
}

static bool is_other_claim(const struct place *from, const struct place *to)
{
    return from != NULL && atomic_load(&from->group) != atomic_load(&to->group);
}

static void address(struct parcel *parcel, struct scope *parent, bool hop, struct place *lender)
{
    parcel_adopt(parcel, parent, hop);
    parcel->message.urgent = message_count_in(parent);
    if (is_other_claim(lender, parcel->message.place)) {
        place_hold(lender);
        message_borrow(parcel, lender);
    }
}

claim_status message_send(struct place *place, const struct closure *closure)
{
    struct worker *self = this_worker;
    struct scope *parent = message_parent(self);
    struct parcel *parcel =
        parent != NULL ? wrap(place, closure, self != &nobody ? &self->stock : NULL) : NULL;
    if (parcel == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    struct place *from = worker_place(self);
    const bool hop = from != NULL && !is_other_claim(from, place) && closure->serializer == NULL;
    /* A loan keeps its lender from leaving, which the home never does anyway. */
    struct place *first = from != NULL ? group_first_place(atomic_load(&from->group)) : NULL;
    address(parcel, parent, hop, first != NULL && atomic_load(&first->index) == 0 ? first : from);
    crew_post(&parcel->message);
    return CLAIM_OK; // NOLINT(clang-analyzer-unix.Malloc): its scope frees it
}

/* Takes over the entry to the place. */
static claim_status deliver_and_wait(struct worker *self, struct parcel *parcel)
{
    struct message *message = &parcel->message;
    struct scope *finish = finish_open(self);
    if (finish == NULL) {
        place_exit(message->place);
        return CLAIM_NO_MEMORY;
    }
    address(parcel, finish, false, worker_place(self));
    if (worker_place(self) == message->place)
        message_run(self, message);
    else
        crew_post(message);
    return this_worker == self ? finish_close(self, finish) : CLAIM_OK;
}

/* A thread outside any claim takes a seat at the place for as long as the closure lasts. */
static claim_status deliver_as_guest(struct worker *self, struct parcel *parcel)
{
    struct place *place = parcel->message.place;
    struct affinity *own_mask = NULL;
    claim_status status = affinity_save(&own_mask);
    if (status != CLAIM_OK) {
        place_exit(place);
        return status;
    }
    const long own_mark = lineage_mark();
    place_hold(place); /* until we have left its seat */
    atomic_store(&self->place, place);
    foreign_enters_claim();
    schedule_take_seat(self);

    self->guest_scope = &parcel->message.scope;
    status = deliver_and_wait(self, parcel);
    self->guest_scope = NULL;
    lineage_unmark(own_mark);
    if (this_worker != self) {
        affinity_restore(own_mask); /* the child of a fork is back in its own program */
        return status;
    }

    schedule_leave_for_good(self);
    atomic_store(&self->place, NULL);
    deque_trim(&self->deque);
    deque_interrupt_push(&self->deque);
    worker_unpin(self);
    affinity_restore(own_mask);
    place_exit(place);
    return status;
}

claim_status message_call(struct place *place, const struct closure *closure, void *result)
{
    struct worker *self = worker_adopt();
    struct parcel *parcel = self != NULL ? wrap(place, closure, NULL) : NULL;
    if (parcel == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    parcel->kept = true;
    const claim_status status = worker_place(self) != NULL ? deliver_and_wait(self, parcel)
                                                           : deliver_as_guest(self, parcel);
    if (status == CLAIM_OK && closure->size > 0)
        memcpy(result, parcel->bytes, closure->size);
    free(parcel);
    return status;
}
