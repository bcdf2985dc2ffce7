/* What libclaims needs of a transport plug-in. All but open() are thread-safe.
 * An error that leaves the job unable to go on ends the job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Small enough to be sent eagerly. */
enum { TRANSPORT_HEAD_BYTES = 3968 };

enum { TRANSPORT_VERSION = 4, TRANSPORT_TAGS = 32767 };

struct payload {
    const void *bytes;
    size_t size;
    void *to_free; /* once they are sent; or NULL, if they stay until an answer comes */
};

struct transport {
    unsigned version;

    /* Collective. Returns NULL, or why it failed. It may be opened again after a close. */
    const char *(*open)(unsigned *rank, unsigned *size);
    void (*all_gather)(const void *own, void *all, size_t size);

    /* Collective, once no other thread polls. Later sends are dropped. Calls `drop_one`, which must
     * poll, until all that any host has sent here has been received. */
    void (*close)(void (*drop_one)(const struct transport *transport));

    /* At exit, when closed. */
    void (*finalize)(void);

    /* At exit, when open: see to it that the other ranks are ended too. May not return. */
    void (*abandon)(int status);

    /* Waits for no receiver: what cannot go at once goes during later polls. The head is copied.
     * The body, unless it is empty, must be received under the same `number`, if only into NULL. */
    void (*send)(unsigned host, const void *head, size_t size, uint32_t number,
                 struct payload body);
    bool (*is_sending)(void);

    /* True while much that was sent has yet to be taken by its hosts. Polls end that. */
    bool (*is_congested)(void);

    /* The size of a head that has arrived, or 0. Gives up at once if another thread is polling. */
    size_t (*poll)(void *head, unsigned *from);
    void (*receive_body)(unsigned host, uint32_t number, void *into, size_t size, bool yield);

    /* Collective among `hosts`. `*handle` is a tag below TRANSPORT_TAGS that they agree on, and
     * becomes the Fortran handle of a new communicator. Returns NULL, or why there is none. */
    const char *(*communicator)(const unsigned *hosts, unsigned count, int *handle);
};

/* The one symbol that a plug-in exports. */
#define TRANSPORT_SYMBOL "claim_transport"
