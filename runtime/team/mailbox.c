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

void mailbox_push(struct member_mailbox *box, struct letter *letter)
{
    note_release(letter);
    letter->next = atomic_load_explicit(&box->arrived, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&box->arrived, &letter->next, letter))
        continue;
}

static bool is_stray(const struct member_mailbox *box, const struct letter_address *address)
{
    const uint32_t latest = atomic_load_explicit(&box->calls, memory_order_relaxed);
    if (address->number == latest)
        return address->purpose != box->purpose;
    for (const struct kept_call *call = box->kept; call != NULL; call = call->next)
        if (address->number == call->number)
            return address->purpose != call->purpose;
    return (int32_t)(address->number - latest) < 0;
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
        box->has_stray |= is_stray(box, &letter->address);
    }
}

bool mailbox_has_stray(struct member_mailbox *box)
{
    sort_arrivals(box);
    return box->has_stray;
}

bool mailbox_begin_call(struct member_mailbox *box, uint32_t number, uint32_t purpose)
{
    box->purpose = purpose;
    /* Release: a partner that sees this call also sees the member's arrivals in earlier ones. */
    atomic_store_explicit(&box->calls, number, memory_order_release);
    for (const struct letter *letter = box->sorted; letter != NULL; letter = letter->next)
        box->has_stray |= is_stray(box, &letter->address);
    return !mailbox_has_stray(box);
}

void mailbox_keep_call(struct member_mailbox *box, struct kept_call *call)
{
    *call = (struct kept_call){atomic_load_explicit(&box->calls, memory_order_relaxed),
                               box->purpose, box->kept};
    box->kept = call;
}

void mailbox_close_call(struct member_mailbox *box, const struct kept_call *call)
{
    struct kept_call **link = &box->kept;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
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
    sort_arrivals(box);
    atomic_store_explicit(&box->calls, 0, memory_order_relaxed);
    box->purpose = 0;
    box->has_stray = false;
    if (box->sorted == NULL)
        return true;
    letters_free(box->sorted);
    box->sorted = NULL;
    return false;
}
