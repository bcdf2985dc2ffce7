/* A mobile activity is an ordinary task in its spawner's deque, until a neighbour (lifeline.h) is
 * hungry. Then the older half of the mobile tasks is stolen on its behalf, and sent as one hop. */
#include "runtime/place/anywhere.h"

#include "base/error.h"
#include "net/function.h"
#include "net/host.h"
#include "net/link.h"
#include "runtime/place/lifeline.h"
#include "runtime/place/remote_spawn.h"
#include "runtime/schedule/activity.h"
#include "runtime/schedule/queues.h"
#include "runtime/schedule/wake.h"

#include <stdlib.h>

enum { ALIGNMENT = _Alignof(max_align_t), INLINE_BYTES = TASK_BYTES - ALIGNMENT };

/* A batch stops growing here, so that its receiver can start soon. */
enum { FULL_BATCH_BYTES = 16384 };

/* A busy place looks for requests from other hosts after this many mobile activities. */
enum { TASKS_PER_POLL = 8 };

struct mobile_task {
    claim_fn *fn;
    size_t size;
    union {
        void *pointer; /* the user's for size 0, and from malloc() above INLINE_BYTES */
        _Alignas(max_align_t) unsigned char bytes[INLINE_BYTES];
    };
};

_Static_assert(sizeof(struct mobile_task) <= TASK_BYTES, "it must not be boxed");

/* A batch is its head and then records, each padded to ALIGNMENT. */
struct batch_head {
    _Alignas(max_align_t) uint64_t sender; /* 0 if it expects no request */
    size_t size;
};

struct batch_record {
    uint64_t fn;
    size_t size;
    void *pointer;
    _Alignas(max_align_t) unsigned char bytes[];
};

struct task_batch {
    struct place *from, *local_target; /* the second is entered, or NULL for another host's */
    uint64_t target;
    struct scope *scope; /* of all its tasks; the batch holds a count */
    unsigned char *bytes;
    size_t size, capacity;
    const struct worker *victim;
    int32_t quota; /* how many more may be stolen from it */
};

static void run_mobile(void *arg);
static void receive_batch(void *arg);

static void *argument_of(struct mobile_task *task)
{
    return task->size > 0 && task->size <= INLINE_BYTES ? task->bytes : task->pointer;
}

static void free_closure(const struct mobile_task *task)
{
    if (task->size > INLINE_BYTES)
        free(task->pointer);
}

static size_t record_size(size_t closure_size)
{
    return sizeof(struct batch_record) + (closure_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* NULL if it has left or is leaving. */
static struct place *enter_by_id(uint64_t id)
{
    struct place *place = handle_find(HANDLE_PLACE, id);
    return place != NULL && place_enter(place, id) ? place : NULL;
}

static bool batch_open(struct task_batch *batch, struct place *from, uint64_t target)
{
    *batch = (struct task_batch){.from = from, .target = target, .size = sizeof(struct batch_head)};
    return target != 0 && (handle_host(target) != host_self() ||
                           (batch->local_target = enter_by_id(target)) != NULL);
}

/* If true, the batch has taken the task over. */
static bool batch_add(struct task_batch *batch, struct mobile_task *task, struct scope *scope)
{
    const bool is_pointer = task->size == 0 && task->pointer != NULL;
    if ((batch->scope != NULL && scope != batch->scope) ||
        (is_pointer && batch->local_target == NULL))
        return false;
    const size_t end = batch->size + record_size(task->size);
    if (batch->bytes == NULL || end > batch->capacity) {
        unsigned char *bytes = realloc(batch->bytes, end + batch->size);
        if (bytes == NULL)
            return false;
        batch->bytes = bytes;
        batch->capacity = end + batch->size;
    }
    struct batch_record *record = memset(batch->bytes + batch->size, 0, end - batch->size);
    record->fn = function_export((any_fn *)task->fn);
    record->size = task->size;
    if (task->size > 0)
        memcpy(record->bytes, argument_of(task), task->size);
    else
        record->pointer = task->pointer;
    free_closure(task);
    batch->size = end;
    if (batch->scope == NULL)
        scope_add(batch->scope = scope, 1);
    return true;
}

static claim_place home_of(const struct place *place)
{
    return (claim_place){atomic_load(&atomic_load(&place->claim)->order[0])};
}

/* Takes over the entry to the place. */
static claim_status send_here(struct scope *parent, struct place *place,
                              const struct closure *closure)
{
    struct message *message = message_prepare_hop(parent, place, closure);
    if (message == NULL) {
        place_exit(place);
        return CLAIM_NO_MEMORY;
    }
    scheduler_enqueue(message);
    return CLAIM_OK;
}

/* Send it, unless it is empty. */
static bool batch_close(struct task_batch *batch, bool expects_request)
{
    if (batch->scope == NULL) {
        if (batch->local_target != NULL)
            place_exit(batch->local_target);
        free(batch->bytes);
        return false;
    }
    const struct batch_head head = {expects_request ? place_handle(batch->from).id : 0,
                                    batch->size};
    const struct closure closure = {receive_batch, memcpy(batch->bytes, &head, sizeof head),
                                    batch->size, NULL};
    struct scope *parent = message_parent_in(batch->scope);
    const struct destination to = {
        {batch->target}, atomic_load(&atomic_load(&batch->from->claim)->id), ENTER_PLACE};
    const claim_status status = batch->local_target != NULL
                                    ? send_here(parent, batch->local_target, &closure)
                                    : remote_send_hop(parent, to, home_of(batch->from), &closure);
    if (status != CLAIM_OK)
        scope_fail(batch->scope, status, claim_error());
    free(batch->bytes);
    scope_leave(batch->scope);
    return true;
}

static bool accept_mobile(const struct task *task, void *arg)
{
    struct task_batch *batch = arg;
    if (task->fn != run_mobile || batch->quota <= 0 || batch->size >= FULL_BATCH_BYTES ||
        worker_place(batch->victim) != batch->from)
        return false;
    batch->quota--;
    return batch_add(batch, (struct mobile_task *)task->bytes, task->scope);
}

static void take_older_half(struct task_batch *batch, struct worker *victim)
{
    batch->victim = victim;
    batch->quota = (deque_size(&victim->deque) + 1) / 2;
    while (batch->quota > 0 && deque_steal(&victim->deque, accept_mobile, batch) == THEFT_TAKEN)
        continue;
}

/* For when an older task that must stay hides the mobile ones. Tasks of other scopes may lie below
 * the mark of a finish, and are left alone. */
static void take_newer_half(struct task_batch *batch, struct worker *self)
{
    struct deque *deque = &self->deque;
    for (int32_t quota = (deque_size(deque) + 1) / 2;
         quota > 0 && deque_size(deque) > 0 && batch->size < FULL_BATCH_BYTES; quota--) {
        const uint32_t index = deque_bottom(deque) - 1;
        struct task *task = deque_slot(deque, index);
        if (task->fn != run_mobile || task->scope != self->scope ||
            !activity_pop(self, index, index + 1))
            return;
        if (!batch_add(batch, (struct mobile_task *)task->bytes, task->scope)) {
            if (!deque_push(deque, index))
                activity_announce(self);
            return;
        }
    }
}

static void take_from_any(struct task_batch *batch, struct place_scheduler *scheduler)
{
    for (unsigned i = 0; batch->scope == NULL && i < atomic_load(&scheduler->slot_count); i++) {
        struct worker *holder = atomic_load(&atomic_load(&scheduler->slots[i])->holder);
        if (holder != NULL)
            take_older_half(batch, holder);
    }
    struct worker *detached =
        batch->scope == NULL && (atomic_load(&scheduler->queued) & QUEUED_DEQUES)
            ? detached_deque_first(scheduler)
            : NULL;
    if (detached != NULL)
        take_older_half(batch, detached);
}

enum supply { FROM_ANY_DEQUE, FROM_OWN_DEQUE };

/* Send work to the hungry neighbour with this bit. False if there was none to send. */
static bool feed(struct place *place, uint32_t bit, enum supply supply)
{
    struct lifelines *lines = &place->lifelines;
    struct task_batch batch;
    if (!batch_open(&batch, place, atomic_load(&lines->neighbours[__builtin_ctz(bit)]))) {
        atomic_fetch_and(&lines->hungry, ~bit); /* until the claim changes, as it is about to */
        return false;
    }
    struct place_scheduler *scheduler = scheduler_serving(place);
    if (supply == FROM_ANY_DEQUE) {
        take_from_any(&batch, scheduler);
    } else {
        deque_make_fenced(&this_worker->deque);
        take_older_half(&batch, this_worker);
        if (batch.scope == NULL)
            take_newer_half(&batch, this_worker);
    }
    scheduler_recheck(scheduler); /* a theft hides more tasks than it takes, for a moment */
    /* Before the batch goes, as the next request may come at once. */
    if (batch.scope != NULL) {
        atomic_fetch_and(&lines->hungry, ~bit);
        atomic_fetch_or(&place->scheduler.unasked, bit);
    }
    return batch_close(&batch, true);
}

/* Those on this host come first. */
static uint32_t nearest_of(const struct place *place, uint32_t mask)
{
    const uint32_t near = mask & ~atomic_load(&place->lifelines.remote);
    mask = near != 0 ? near : mask;
    return mask & -mask;
}

static void feed_the_hungry(struct worker *self)
{
    struct place *place = worker_place(self);
    lifelines_refresh(place);
    for (uint32_t left = atomic_load(&place->lifelines.hungry), bit;
         left != 0 && deque_size(&self->deque) > 0; left &= ~bit) {
        bit = nearest_of(place, left);
        feed(place, bit, FROM_OWN_DEQUE);
    }
}

struct work_request {
    uint64_t asked, asker;
};

static bool serve_request(struct work_request request)
{
    struct place *place = enter_by_id(request.asked);
    if (place == NULL)
        return false;
    const uint32_t bit = lifeline_note_request(place, request.asker);
    const bool fed = bit != 0 && feed(place, bit, FROM_ANY_DEQUE);
    place_exit(place);
    return fed;
}

static void on_request(struct packet *packet)
{
    serve_request(*(const struct work_request *)packet->head);
}

/* True if work has come already. */
static bool ask(const struct place *place, uint64_t neighbour)
{
    const struct work_request request = {neighbour, place_handle(place).id};
    if (handle_host(neighbour) == host_self())
        return serve_request(request);
    link_send(handle_host(neighbour), on_request, &request, sizeof request, (struct payload){0});
    return false;
}

void anywhere_ask_for_work(struct place *place)
{
    struct place_scheduler *scheduler = &place->scheduler;
    if (scheduler_has_work(scheduler))
        return;
    for (uint32_t unasked; (unasked = atomic_load(&scheduler->unasked)) != 0;) {
        const uint32_t bit = nearest_of(place, unasked);
        const uint64_t neighbour = atomic_load(&place->lifelines.neighbours[__builtin_ctz(bit)]);
        if ((atomic_fetch_and(&scheduler->unasked, ~bit) & bit) && neighbour != 0 &&
            ask(place, neighbour))
            return;
    }
}

/* The home never leaves, and spreads the work again. */
static bool move_home(struct worker *self, struct mobile_task *task)
{
    struct task_batch batch;
    if (!batch_open(&batch, worker_place(self), home_of(worker_place(self)).id))
        return false;
    batch_add(&batch, task, self->scope);
    return batch_close(&batch, false);
}

static void run_mobile(void *arg)
{
    static thread_local unsigned runs __attribute__((tls_model("initial-exec")));
    struct mobile_task *task = arg;
    struct worker *self = this_worker;
    const struct place *place = worker_place(self);
    if (UNLIKELY(place_is_closed(place)) && move_home(self, task))
        return;
    if (atomic_load(&place->lifelines.remote) != 0 && ++runs % TASKS_PER_POLL == 0) {
        deque_make_fenced(&self->deque); /* a handler may steal from it */
        link_poll();
    }
    feed_the_hungry(self);
    ACTIVITY_NAME(run_mobile, task->fn);
    task->fn(argument_of(task));
    free_closure(task);
}

static bool push_mobile(struct worker *self, claim_fn *fn, const void *arg, size_t size)
{
    struct mobile_task task;
    task.fn = fn;
    task.size = size;
    task.pointer = size > INLINE_BYTES ? malloc(size) : (void *)arg;
    if (size > INLINE_BYTES && task.pointer == NULL) {
        finish_report(FAIL_NO_MEMORY("a copy of the closure"));
        return false;
    }
    if (size > 0)
        memcpy(argument_of(&task), arg, size);
    const size_t used = size > sizeof task.pointer && size <= INLINE_BYTES ? size : sizeof(void *);
    deque_flush(&self->deque);
    const uint32_t bottom = deque_bottom(&self->deque);
    claim_async(run_mobile, &task, offsetof(struct mobile_task, bytes) + used);
    if (deque_bottom(&self->deque) != bottom)
        return true; // NOLINT(clang-analyzer-unix.Malloc): run_mobile frees it
    free_closure(&task);
    return false;
}

/* The last activity runs at once, or two idle places could pass one between them for ever. */
static void receive_batch(void *arg)
{
    struct worker *self = this_worker;
    struct place *place = worker_place(self);
    const struct batch_head *head = arg;
    if (head->sender != 0 && lifeline_note_delivery(place, head->sender) == 0)
        ask(place, head->sender); /* the claim is changing, and we could not remember to later */

    for (size_t at = sizeof *head; at < head->size;) {
        struct batch_record *record = (struct batch_record *)((unsigned char *)arg + at);
        at += record_size(record->size);
        claim_fn *fn = (claim_fn *)function_import(record->fn);
        void *argument = record->size > 0 ? record->bytes : record->pointer;
        if (fn == NULL) {
            finish_report(CLAIM_INVALID);
        } else if (at < head->size) {
            push_mobile(self, fn, argument, record->size);
        } else {
            feed_the_hungry(self);
            ACTIVITY_NAME(receive_batch, fn);
            fn(argument);
        }
    }
}

void claim_async_anywhere(claim_fn *fn, const void *arg, size_t size)
{
    struct worker *self = activity_worker("claim_async_anywhere");
    if (self == NULL || closure_check("claim_async_anywhere", fn, arg, size) != CLAIM_OK)
        finish_report(CLAIM_INVALID);
    else if (push_mobile(self, fn, arg, size))
        feed_the_hungry(self);
}
