#include "runtime/place/send.h"

#include "base/error.h"
#include "runtime/place/visit.h"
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
    struct closure_message *copy = arg;
    ACTIVITY_NAME(run_unpacked, copy->fn);
    copy->object = copy->serializer.unpack(copy->bytes, copy->size);
    if (copy->object != NULL)
        copy->fn(copy->object);
    else
        claim_fail(CLAIM_NO_MEMORY, "the serializer could not unpack the closure");
}

/* With an `owner`, from its block cache. */
static struct closure_message *create(struct place *place, claim_fn *fn, size_t size,
                                      const claim_serializer *serializer, struct block_cache *owner)
{
    const size_t bytes = sizeof(struct closure_message) + size;
    owner = size <= CACHED_BLOCK_BYTES - sizeof(struct closure_message) ? owner : NULL;
    struct closure_message *copy = owner != NULL             ? block_cache_take(owner)
                                   : size <= PTRDIFF_MAX / 2 ? malloc(bytes)
                                                             : NULL;
    if (copy == NULL) {
        error_record("there is no memory for a closure of %zu bytes", size);
        return NULL;
    }
    *copy = (struct closure_message){
        .message = {.scope.pending = 1, .place = place, .fn = fn},
        .fn = fn,
        .size = size,
        .owner = owner,
    };
    if (serializer != NULL) {
        copy->serializer = *serializer;
        copy->message.fn = run_unpacked;
        copy->message.arg = copy;
    } else if (size > 0) {
        copy->message.arg = copy->bytes;
    }
    return copy;
}

struct closure_message *closure_message_create(struct place *place, claim_fn *fn, size_t size,
                                               const claim_serializer *serializer)
{
    return create(place, fn, size, serializer, NULL);
}

static struct closure_message *wrap(struct place *place, const struct closure *closure,
                                    struct block_cache *owner)
{
    const claim_serializer *serializer = closure->serializer;
    const size_t size =
        serializer != NULL ? serializer->pack(closure->arg, NULL, 0) : closure->size;
    struct closure_message *copy = create(place, closure->fn, size, serializer, owner);
    if (copy == NULL)
        return NULL;
    if (serializer != NULL)
        serializer->pack(closure->arg, copy->bytes, size);
    else if (size > 0)
        memcpy(copy->bytes, closure->arg, size);
    else
        copy->message.arg = (void *)closure->arg;
    return copy;
}

void message_borrow(struct closure_message *copy, struct place *lender)
{
    local_claim_borrow(atomic_load(&atomic_load(&copy->message.place->claim)->id), &copy->loan,
                       lender);
}

static void message_ended(struct scope *scope)
{
    struct closure_message *copy = (struct closure_message *)scope;
    struct place *place = copy->message.place;
    struct place *lender = copy->loan.lender;
    if (copy->object != NULL) {
        struct worker *self = this_worker;
        this_worker = &no_worker; /* it is between activities, and cannot wait */
        copy->serializer.release(copy->object);
        this_worker = self;
    }
    if (lender != NULL) {
        message_borrow(copy, NULL);
        place_exit(lender);
    }
    if (copy->owner != NULL)
        block_cache_return(copy->owner, copy);
    else if (!copy->kept)
        free(copy);
    place_exit(place);
}

/* The same as message_ended(). message_parent() recognises a hop by this function's address. */
static void hop_ended(struct scope *scope)
{
    message_ended(scope);
}

void closure_message_adopt(struct closure_message *copy, struct scope *parent, bool hop)
{
    copy->message.scope.parent = parent;
    copy->message.scope.ended = hop ? hop_ended : message_ended;
}

struct scope *message_parent_in(struct scope *scope)
{
    return scope->ended == hop_ended ? scope->parent : scope;
}

struct scope *message_parent(const struct worker *self)
{
    if (self->refused_finishes > 0) {
        error_record("there is no memory for a finish");
        return NULL;
    }
    return message_parent_in(self->scope);
}

bool message_count_in(struct scope *parent)
{
    return atomic_fetch_add(&parent->pending, 1) < FEW_PENDING;
}

static bool is_other_claim(const struct place *from, const struct place *to)
{
    return from != NULL && atomic_load(&from->claim) != atomic_load(&to->claim);
}

static void address(struct closure_message *copy, struct scope *parent, bool hop,
                    struct place *lender)
{
    closure_message_adopt(copy, parent, hop);
    copy->message.urgent = message_count_in(parent);
    if (is_other_claim(lender, copy->message.place)) {
        place_hold(lender);
        message_borrow(copy, lender);
    }
}

struct message *message_prepare_hop(struct scope *parent, struct place *place,
                                    const struct closure *closure)
{
    struct closure_message *copy = wrap(place, closure, NULL);
    if (copy == NULL)
        return NULL;
    address(copy, parent, true, NULL);
    return &copy->message;
}

claim_status message_send(struct place *place, const struct closure *closure)
{
    struct worker *self = this_worker;
    struct scope *parent = message_parent(self);
    struct closure_message *copy =
        parent != NULL ? wrap(place, closure, self != &no_worker ? &self->blocks : NULL) : NULL;
    if (copy == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    struct place *from = worker_place(self);
    const bool hop = from != NULL && !is_other_claim(from, place) && closure->serializer == NULL;
    /* A loan keeps the lending place from leaving its claim, so prefer the home, which never
     * leaves. */
    struct place *first = from != NULL ? local_claim_first_place(atomic_load(&from->claim)) : NULL;
    address(copy, parent, hop, first != NULL && atomic_load(&first->index) == 0 ? first : from);
    scheduler_enqueue(&copy->message);
    return CLAIM_OK; // NOLINT(clang-analyzer-unix.Malloc): its scope frees it
}

/* Takes over the entry to the place. */
static claim_status deliver_and_wait(struct worker *self, struct closure_message *copy)
{
    struct message *message = &copy->message;
    struct scope *finish = finish_open(self);
    if (finish == NULL) {
        place_exit(message->place);
        return CLAIM_NO_MEMORY;
    }
    address(copy, finish, false, worker_place(self));
    if (worker_place(self) == message->place)
        message_run(self, message);
    else
        scheduler_enqueue(message);
    return this_worker == self ? finish_close(self, finish) : CLAIM_OK;
}

/* A thread outside any claim takes a slot at the place for as long as the closure lasts. Apart,
 * so that nested calls do not each have room for a mask on their stack. */
static __attribute__((noinline)) claim_status deliver_from_outside(struct worker *self,
                                                                   struct closure_message *copy)
{
    struct visit visit;
    claim_status status = visit_begin(&visit, self, copy->message.place, false);
    if (status != CLAIM_OK) {
        place_exit(copy->message.place);
        return status;
    }
    self->entry_scope = &copy->message.scope;
    status = deliver_and_wait(self, copy);
    self->entry_scope = NULL;
    visit_end(&visit);
    return status;
}

claim_status message_call(struct place *place, const struct closure *closure, void *result)
{
    struct worker *self = worker_adopt();
    struct closure_message *copy = self != NULL ? wrap(place, closure, NULL) : NULL;
    if (copy == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    copy->kept = true;
    const claim_status status = worker_place(self) != NULL ? deliver_and_wait(self, copy)
                                                           : deliver_from_outside(self, copy);
    if (status == CLAIM_OK && closure->size > 0)
        memcpy(result, copy->bytes, closure->size);
    free(copy);
    return status;
}
