#include "base/handle.h"

#include "base/error.h"

#include <pthread.h>

enum { SLOT_COUNT = 1U << HANDLE_SLOT_BITS, LAST_GENERATION = (1U << 28) - 1 };

struct handle_slot handle_slots[SLOT_COUNT];

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t first_free; /* slot 0 is never used, so 0 ends the list */
static uint32_t slots_used = 1;

static void lock_table(void)
{
    pthread_mutex_lock(&table_lock);
}

static void unlock_table(void)
{
    pthread_mutex_unlock(&table_lock);
}

static void free_slot(uint32_t index)
{
    struct handle_slot *slot = &handle_slots[index];
    atomic_store_explicit(&slot->id, 0, memory_order_release);
    if (slot->generation == LAST_GENERATION)
        return; /* retired, so that no id comes back */
    slot->next_free = first_free;
    first_free = index;
}

static void forget_parent(void)
{
    for (uint32_t index = 1; index < slots_used; index++)
        if (atomic_load_explicit(&handle_slots[index].id, memory_order_relaxed) != 0)
            free_slot(index);
    unlock_table();
}

static void watch_forks(void)
{
    pthread_atfork(lock_table, unlock_table, forget_parent);
}

claim_status handle_open(enum handle_kind kind, void *object, uint64_t *id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    lock_table();
    if (first_free == 0 && slots_used == SLOT_COUNT) {
        unlock_table();
        return FAIL(CLAIM_NO_MEMORY, "a process can have at most %d live handles", SLOT_COUNT - 1);
    }
    const uint32_t index = first_free != 0 ? first_free : slots_used++;
    struct handle_slot *slot = &handle_slots[index];
    if (index == first_free)
        first_free = slot->next_free;
    slot->generation++;
    *id = (uint64_t)kind << HANDLE_KIND_SHIFT | (uint64_t)slot->generation << HANDLE_SLOT_BITS |
          index;
    atomic_store_explicit(&slot->object, object, memory_order_release);
    atomic_store_explicit(&slot->id, *id, memory_order_release);
    unlock_table();
    return CLAIM_OK;
}

bool handle_close(uint64_t id)
{
    const uint32_t index = id & (SLOT_COUNT - 1);
    lock_table();
    const bool live =
        id != 0 && atomic_load_explicit(&handle_slots[index].id, memory_order_relaxed) == id;
    if (live)
        free_slot(index);
    unlock_table();
    return live;
}
