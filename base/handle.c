#include "base/handle.h"

#include "base/error.h"
#include "base/lock.h"

enum { SLOT_COUNT = 1U << HANDLE_SLOT_BITS, HALF = SLOT_COUNT / 2 };
enum { LAST_GENERATION = (1U << 28) - 1 };

struct handle_slot handle_slots[SLOT_COUNT];

/* The first slot of a half is never used, so 0 ends a free list. */
static struct slot_half {
    uint32_t first_free, last_used, live;
} halves[2] = {{0, 0, 0}, {0, HALF, 0}};

static unsigned own_host;
static uint32_t last_adopted;

static uint32_t index_of(uint64_t id)
{
    return id & (SLOT_COUNT - 1);
}

static bool end_id(uint64_t id)
{
    struct handle_slot *slot = &handle_slots[index_of(id)];
    if (id == 0 || atomic_load_explicit(&slot->id, memory_order_relaxed) != id)
        return false;
    atomic_store(&slot->id, 0);
    if (handle_host(id) == own_host)
        halves[index_of(id) / HALF].live--;
    return true;
}

static void free_slot(uint64_t id)
{
    struct handle_slot *slot = &handle_slots[index_of(id)];
    if (handle_host(id) != own_host)
        return; /* adopted */
    if (slot->generation == LAST_GENERATION)
        return; /* retired, so that no id comes back */
    struct slot_half *half = &halves[index_of(id) / HALF];
    slot->next_free = half->first_free;
    half->first_free = index_of(id);
}

static bool close_id(uint64_t id)
{
    const bool was_live = end_id(id);
    if (was_live)
        free_slot(id);
    return was_live;
}

static void free_slots(uint32_t first, uint32_t last)
{
    for (uint32_t index = first; index <= last; index++)
        close_id(atomic_load_explicit(&handle_slots[index].id, memory_order_relaxed));
}

static void free_all(void)
{
    free_slots(1, halves[0].last_used > last_adopted ? halves[0].last_used : last_adopted);
    free_slots(HALF + 1, halves[1].last_used);
}

static void forget_parent(void)
{
    free_all();
    own_host = 0;
}

PROCESS_LOCK_HELD_ACROSS_FORK(table_lock, forget_parent);

static void publish(struct handle_slot *slot, uint64_t id, void *object)
{
    atomic_store_explicit(&slot->object, object, memory_order_release);
    atomic_store_explicit(&slot->id, id, memory_order_release);
}

claim_status handle_open(enum handle_kind kind, void *object, uint64_t *id)
{
    process_lock(&table_lock);
    struct slot_half *half = &halves[own_host != 0];
    if (half->first_free == 0 && half->last_used % HALF == HALF - 1) {
        process_unlock(&table_lock);
        return FAIL(CLAIM_NO_MEMORY, "a process can have at most %d live handles", HALF - 1);
    }
    const uint32_t index = half->first_free != 0 ? half->first_free : ++half->last_used;
    struct handle_slot *slot = &handle_slots[index];
    if (index == half->first_free)
        half->first_free = slot->next_free;
    half->live++;
    slot->generation++;
    *id = (uint64_t)own_host << HANDLE_HOST_SHIFT | (uint64_t)kind << HANDLE_KIND_SHIFT |
          (uint64_t)slot->generation << HANDLE_SLOT_BITS | index;
    publish(slot, *id, object);
    process_unlock(&table_lock);
    return CLAIM_OK;
}

void handle_adopt(uint64_t id, void *object)
{
    const uint32_t index = id & (HALF - 1);
    process_lock(&table_lock);
    last_adopted = index > last_adopted ? index : last_adopted;
    atomic_store(&handle_slots[index].id, 0);
    publish(&handle_slots[index], id, object);
    process_unlock(&table_lock);
}

bool handle_set_host(unsigned host)
{
    process_lock(&table_lock);
    const bool free_to = host == own_host || own_host != 0 || halves[0].live == 0;
    if (free_to && host != own_host) {
        free_all();
        own_host = host;
    }
    process_unlock(&table_lock);
    return free_to;
}

bool handle_close(uint64_t id)
{
    process_lock(&table_lock);
    const bool was_live = close_id(id);
    process_unlock(&table_lock);
    return was_live;
}

bool handle_end(uint64_t id)
{
    process_lock(&table_lock);
    const bool was_live = end_id(id);
    process_unlock(&table_lock);
    return was_live;
}

void handle_free_slot(uint64_t id)
{
    process_lock(&table_lock);
    free_slot(id);
    process_unlock(&table_lock);
}
