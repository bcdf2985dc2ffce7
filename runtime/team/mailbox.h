/* What members and teams hold for mail.h. All zeroes is empty. */
#pragma once

#include "base/error.h"
#include "base/recycle.h"
#include "base/sanitizer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { REMEMBERED_CALLS = 16 };

struct letter_address {
    uint64_t number;
    uint32_t purpose;
    unsigned from, to; /* ranks in the whole team */
    unsigned tag;      /* tells apart the letters of one call between two members */
};

/* Free it with free(). */
struct letter {
    struct letter *next;
    struct letter_address address;
    size_t size;
    char *bytes; /* `room`, unless they are lent */
    _Alignas(max_align_t) char room[];
};

struct member_mailbox {
    _Alignas(CACHE_LINE) struct letter *_Atomic arrived; /* a stack that senders push on */
    _Atomic uint64_t calls;                              /* collective calls begun in this run */

    _Alignas(CACHE_LINE) struct letter *sorted;  /* taken from `arrived`; the member's own */
    _Atomic uint64_t purposes[REMEMBERED_CALLS]; /* of its last calls, each with its number */
};

static inline void mailbox_sort(struct member_mailbox *box)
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

static inline void mailbox_clear(struct member_mailbox *box)
{
    mailbox_sort(box);
    for (struct letter *next; box->sorted != NULL; box->sorted = next) {
        next = box->sorted->next;
        free(box->sorted);
    }
}

struct team_mail {
    struct place_ranks *_Atomic directory; /* made at its first use */
    atomic_bool has_failed;                /* whoever sets it writes `why` and then `failure` */
    _Atomic claim_status failure;
    char why[ERROR_CAPACITY];

    /* Only for a team across hosts, between mail_open() and mail_close(). */
    uint64_t claim_id;
    uint32_t serial, run;
    LIST_ENTRY(team) link;
};
