/* Handles: ids that name an object while it lives, and nothing ever after.
 *
 *   id = host:12 | kind:4 | generation:28 | slot:20
 *
 * Host 0 takes the lower half of the slots and any other host the upper, where a replica of one of
 * host 0's objects can thus keep its id. A table belongs to one process: in the child of a fork,
 * every id of the parent is dead. */
#pragma once

#include <claims/types.h>
#include <stdatomic.h>

enum handle_kind {
    HANDLE_CLAIM = 1,
    HANDLE_PLACE,
    HANDLE_LOCAL,
    HANDLE_CHANGE,
    HANDLE_ARRAY,
    HANDLE_ARRAY_HOLD,
    HANDLE_EVENTS,
};

enum { HANDLE_SLOT_BITS = 20, HANDLE_KIND_SHIFT = 48, HANDLE_HOST_SHIFT = 52 };

struct handle_slot {
    _Atomic uint64_t id; /* 0 while free */
    void *_Atomic object;
    uint32_t generation;
    uint32_t next_free;
};

/* Zero pages until used. */
extern struct handle_slot handle_slots[1U << HANDLE_SLOT_BITS];

claim_status handle_open(enum handle_kind kind, void *object, uint64_t *id);

/* Make a replica findable under the id that host 0 gave its original. */
void handle_adopt(uint64_t id, void *object);

/* Change this process's host number, which closes its handles. False, with nothing changed, if this
 * is host 0 and has live handles. */
bool handle_set_host(unsigned host);

static inline unsigned handle_kind(uint64_t id)
{
    return id >> HANDLE_KIND_SHIFT & 0xf;
}

/* True for the one caller that ended the handle. */
bool handle_close(uint64_t id);

/* A close in two steps, between which the object's replicas are ended. A replica of the slot's next
 * object would take their place in the tables of other hosts, and they would never be found again.
 * Only the caller for which the first returns true takes the second. */
bool handle_end(uint64_t id);
void handle_free_slot(uint64_t id);

/* The object, or NULL. Writes nothing, so it does not keep the object alive: where a close may
 * race with it, recycle the object instead of freeing it, and compare ids again under its lock. */
static inline void *handle_find(enum handle_kind kind, uint64_t id)
{
    struct handle_slot *slot = &handle_slots[id & ((1U << HANDLE_SLOT_BITS) - 1)];
    /* Acquire keeps the read of the id after this one: an object that came later than `id` is
     * then seen with its own id, and refused. */
    void *object = atomic_load_explicit(&slot->object, memory_order_acquire);
    const bool live = atomic_load_explicit(&slot->id, memory_order_acquire) == id;
    return live && handle_kind(id) == kind ? object : NULL;
}

static inline unsigned handle_host(uint64_t id)
{
    return (unsigned)(id >> HANDLE_HOST_SHIFT);
}
