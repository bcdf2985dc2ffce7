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

static void free_slot(uint32_t index)
{
    struct handle_slot *slot = &handle_slots[index];
    if (handle_host(atomic_exchange(&slot->id, 0)) != own_host)
        return; /* adopted */
    struct slot_half *half = &halves[index / HALF];
    half->live--;
    if (slot->generation == LAST_GENERATION)
        return; /* retired, so that no id comes back */
    slot->next_free = half->first_free;
    half->first_free = index;
}

static void free_slots(uint32_t first, uint32_t last)
{
    for (uint32_t index = first; index <= last; index++)
        if (atomic_load_explicit(&handle_slots[index].id, memory_order_relaxed) != 0)
            free_slot(index);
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
    const uint32_t index = id & (SLOT_COUNT - 1);
    process_lock(&table_lock);
    const bool live =
        id != 0 && atomic_load_explicit(&handle_slots[index].id, memory_order_relaxed) == id;
    if (live)
        free_slot(index);
    process_unlock(&table_lock);
    return live;
}
