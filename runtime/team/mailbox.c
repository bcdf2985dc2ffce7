/* A letter and its recipient's next call are the two sides of a Dekker handshake: the sender pushes
 * and then reads `calls`, and the recipient writes `calls` and then reads `arrived`. So one of them
 * sees that the two do not belong together. */
#include "runtime/team/mailbox.h"

#include "base/error.h"
#include "base/sanitizer.h"

#include <stdlib.h>

struct letter *letter_create(size_t size)
{
    struct letter *letter = size < PTRDIFF_MAX / 2 ? malloc(sizeof *letter + size) : NULL;
    if (letter == NULL) {
        error_record("there is no memory for a message of %zu bytes", size);
        return NULL;
    }
    letter->size = size;
    return letter;
}

void letters_free(struct letter *first)
{
    for (struct letter *next; first != NULL; first = next) {
        next = first->next;
        free(first);
    }
}

bool mailbox_push(struct member_mailbox *box, struct letter *letter)
{
    const struct letter_address address = letter->address;
    note_release(letter);
    letter->next = atomic_load_explicit(&box->arrived, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&box->arrived, &letter->next, letter))
        continue;
    if ((int32_t)(atomic_load(&box->calls) - address.number) < 0)
        return true;
    const uint64_t known = atomic_load_explicit(&box->purposes[address.number % REMEMBERED_CALLS],
                                                memory_order_relaxed);
    return known >> 32 != address.number || (uint32_t)known == address.purpose;
}

static void sort_arrivals(struct member_mailbox *box)
{
    if (atomic_load(&box->arrived) == NULL)
        return;
    for (struct letter *letter = atomic_exchange(&box->arrived, NULL), *next; letter != NULL;
         letter = next) {
        note_acquire(letter);
        next = letter->next;
        letter->next = box->sorted;
        box->sorted = letter;
    }
}

bool mailbox_begin_call(struct member_mailbox *box, uint32_t number, uint32_t purpose)
{
    atomic_store_explicit(&box->purposes[number % REMEMBERED_CALLS],
                          (uint64_t)number << 32 | purpose,
                          memory_order_relaxed); /* the next store publishes it */
    atomic_store(&box->calls, number);
    sort_arrivals(box);
    for (const struct letter *letter = box->sorted; letter != NULL; letter = letter->next)
        if (letter->address.number == number && letter->address.purpose != purpose)
            return false;
    return true;
}

struct letter *mailbox_take(struct member_mailbox *box, const struct letter_address *address)
{
    sort_arrivals(box);
    for (struct letter **link = &box->sorted; *link != NULL; link = &(*link)->next) {
        struct letter *letter = *link;
        if (letter->address.from == address->from && letter->address.tag == address->tag &&
            letter->address.number == address->number) {
            *link = letter->next;
            return letter;
        }
    }
    return NULL;
}

bool mailbox_reset(struct member_mailbox *box)
{
    atomic_store_explicit(&box->calls, 0, memory_order_relaxed);
    sort_arrivals(box);
    if (box->sorted == NULL)
        return true;
    letters_free(box->sorted);
    box->sorted = NULL;
    return false;
}
