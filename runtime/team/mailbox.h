/* The letters that wait for one member, and the calls that they may belong to.
 *
 * A call is open until the member begins the next, or for as long as the member keeps it open. A
 * letter is stray unless it is for an open call or a later one: nobody will take it, and its sender
 * may wait for an answer. */
#pragma once

#include "base/recycle.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

struct kept_call {
    uint32_t number, purpose;
    struct kept_call *next;
};

/* All zeroes is empty. */
struct member_mailbox {
    _Alignas(CACHE_LINE) struct letter *_Atomic arrived; /* a stack that senders push on */
    _Atomic uint32_t calls;                              /* collective calls begun in this run */

    /* The member's own. */
    _Alignas(CACHE_LINE) struct letter *sorted; /* taken from `arrived` */
    uint32_t purpose;                           /* of its latest call */
    bool has_stray;
    struct kept_call *kept;
};

/* From any thread, which must then wake the member. */
void mailbox_push(struct member_mailbox *box, struct letter *letter);

/* The rest is for the member. */

/* False if a letter is stray. */
bool mailbox_begin_call(struct member_mailbox *box, uint32_t number, uint32_t purpose);

/* Keep the latest call open, until the second of these. */
void mailbox_keep_call(struct member_mailbox *box, struct kept_call *call);
void mailbox_close_call(struct member_mailbox *box, const struct kept_call *call);

/* Looks at what has arrived. Every wait for another member must end if this is true. */
bool mailbox_has_stray(struct member_mailbox *box);

/* The letter with this address, whatever its purpose, or NULL. */
struct letter *mailbox_take(struct member_mailbox *box, const struct letter_address *address);

/* For the next run. False if there were letters. */
bool mailbox_reset(struct member_mailbox *box);
