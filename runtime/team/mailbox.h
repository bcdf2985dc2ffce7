/* The letters that wait for one member, and the calls that it has made. */
#pragma once

#include "base/recycle.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { REMEMBERED_CALLS = 16 };

struct letter_address {
    uint32_t number, purpose; /* of the call */
    unsigned from;
    unsigned tag; /* tells apart the letters of one call between two members */
};

/* Free it with free(). */
struct letter {
    struct letter *next;
    struct letter_address address;
    size_t size;
    _Alignas(max_align_t) char bytes[];
};

/* NULL, with the cause, if there is no memory. */
struct letter *letter_create(size_t size);

/* With those that follow it. */
void letters_free(struct letter *first);

/* All zeroes is empty. */
struct member_mailbox {
    _Alignas(CACHE_LINE) struct letter *_Atomic arrived; /* a stack that senders push on */
    _Atomic uint32_t calls;                              /* collective calls begun in this run */

    _Alignas(CACHE_LINE) struct letter *sorted;  /* taken from `arrived`; the member's own */
    _Atomic uint64_t purposes[REMEMBERED_CALLS]; /* of its last calls, each with its number */
};

/* From any thread. False if the member has made another call under the letter's number. */
bool mailbox_push(struct member_mailbox *box, struct letter *letter);

/* The rest is for the member. */

/* False if a letter has come for another call under this number. */
bool mailbox_begin_call(struct member_mailbox *box, uint32_t number, uint32_t purpose);

/* The letter with this address, whatever its purpose, or NULL. */
struct letter *mailbox_take(struct member_mailbox *box, const struct letter_address *address);

/* For the next run. False if there were letters. */
bool mailbox_reset(struct member_mailbox *box);
