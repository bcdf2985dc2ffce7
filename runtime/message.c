#include "runtime/message.h"

#include "base/error.h"
#include "os-shim/affinity.h"
#include "runtime/finish.h"
#include "runtime/foreign.h"
#include "runtime/group.h"
#include "runtime/schedule.h"

#include <stdlib.h>

/* A finish with more outstanding than this is a bulk job, whose messages may be throttled. */
enum { FEW_PENDING = 4 };

/* A message with its own copy of the closure. */
struct parcel {
    struct message message;
    bool sender_frees;
    claim_serializer serializer; /* all NULL for a flat closure */
    claim_fn *fn;
    void *object; /* what the serializer has built */
    size_t size;
    _Alignas(max_align_t) unsigned char bytes[];
};

void message_run(struct worker *self, struct message *message)
{
    finish_run_counted(self, &message->scope, message->place, message->fn, message->arg);
}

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

static struct parcel *parcel_create(struct place *place, const struct closure *closure)
{
    const claim_serializer *serializer = closure->serializer;
    const size_t size =
        serializer != NULL ? serializer->pack(closure->arg, NULL, 0) : closure->size;
    void *memory = NULL;
    if (size > PTRDIFF_MAX || posix_memalign(&memory, CACHE_LINE, sizeof(struct parcel) + size)) {
        error_record("there is no memory for a closure of %zu bytes", size);
        return NULL;
    }
    struct parcel *parcel = memory;
    *parcel = (struct parcel){
        .message = {.scope.pending = 1, .place = place, .fn = closure->fn, .arg = parcel->bytes},
        .fn = closure->fn,
        .size = size,
    };
    if (serializer != NULL) {
        serializer->pack(closure->arg, parcel->bytes, size);
        parcel->serializer = *serializer;
        parcel->message.fn = run_unpacked;
        parcel->message.arg = parcel;
    } else if (size > 0) {
        memcpy(parcel->bytes, closure->arg, size);
    } else {
        parcel->message.arg = (void *)closure->arg;
    }
    return parcel;
}

static void set_loan(struct message *message, struct place *lender)
{
    struct group *group = atomic_load(&message->place->group);
    pthread_mutex_lock(&group->lock);
    message->lender = lender;
    if (lender != NULL)
        LIST_INSERT_HEAD(&group->loans, message, loan_link);
    else
        LIST_REMOVE(message, loan_link);
    if (atomic_load(&group->cores) == 0)
        group_settle(group);
    pthread_mutex_unlock(&group->lock);
}

/* For a parcel that lives until all that it spawns has ended, at any place. */
static void parcel_ended(struct scope *scope)
{
    struct parcel *parcel = (struct parcel *)scope;
    struct place *place = parcel->message.place;
    if (parcel->object != NULL)
        parcel->serializer.release(parcel->object);
    if (parcel->message.lender != NULL)
        set_loan(&parcel->message, NULL);
    if (!parcel->sender_frees)
        free(parcel);
    place_exit(place);
}

/* For one that counts only its own place. What it sends on is counted by its parent, so a chain of
 * hops holds no memory and keeps no place from leaving. */
static void hop_ended(struct scope *scope)
{
    struct place *place = message_of(scope)->place;
    free(scope);
    place_exit(place);
}

static void count_in(struct scope *parent, struct message *message, void (*ended)(struct scope *))
{
    message->scope.parent = parent->ended == hop_ended ? parent->parent : parent;
    message->scope.ended = ended;
    message->urgent = atomic_fetch_add(&message->scope.parent->pending, 1) < FEW_PENDING;
}

static bool is_other_claim(const struct place *from, const struct place *to)
{
    return from != NULL && atomic_load(&from->group) != atomic_load(&to->group);
}

claim_status message_send(struct place *place, const struct closure *closure)
{
    const struct worker *self = this_worker;
    struct parcel *parcel = NULL;
    if (self->refused_finishes > 0)
        error_record("there is no memory for a finish");
    else
        parcel = parcel_create(place, closure);
    if (parcel == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    struct place *from = worker_place(self);
    const bool hop = from != NULL && !is_other_claim(from, place) && closure->serializer == NULL;
    count_in(self->scope, &parcel->message, hop ? hop_ended : parcel_ended);
    /* The sender's own place may leave before this ends; its home cannot. */
    if (is_other_claim(from, place))
        set_loan(&parcel->message, group_home(atomic_load(&from->group)));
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
    count_in(finish, message, parcel_ended);
    struct place *from = worker_place(self);
    if (is_other_claim(from, message->place))
        set_loan(message, from);
    if (from == message->place)
        message_run(self, message);
    else
        crew_post(message);
    return finish_close(self, finish);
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
    /* A second entry keeps the place until we have left its seat. It is open, as we are in it. */
    place_enter(place, place_handle(place).id);
    atomic_store(&self->place, place);
    foreign_enters_claim();
    schedule_take_seat(self);

    status = deliver_and_wait(self, parcel);

    schedule_leave_for_good(self);
    atomic_store(&self->place, NULL);
    deque_trim(&self->deque);
    deque_interrupt_push(&self->deque);
    affinity_restore(own_mask);
    self->pinned_core = NO_CORE;
    place_exit(place);
    return status;
}

claim_status message_call(struct place *place, const struct closure *closure, void *result)
{
    struct worker *self = worker_adopt();
    struct parcel *parcel = self != NULL ? parcel_create(place, closure) : NULL;
    if (parcel == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    parcel->sender_frees = true;
    const claim_status status = worker_place(self) != NULL ? deliver_and_wait(self, parcel)
                                                           : deliver_as_guest(self, parcel);
    if (status == CLAIM_OK && closure->size > 0)
        memcpy(result, parcel->bytes, closure->size);
    free(parcel);
    return status;
}

bool activity_depends_on(const struct worker *self, const struct place *place)
{
    for (struct scope *scope = self->scope; scope != &root_scope; scope = scope->parent)
        if ((scope->waiter != NULL ? worker_place(scope->waiter) : message_of(scope)->place) ==
            place)
            return true;
    return worker_place(self) == place;
}
