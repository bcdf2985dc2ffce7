/* What libclaims needs of a transport plug-in. All but open() and close() are thread-safe.
 * An error that leaves the job unable to go on ends the job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Small enough to be sent eagerly, so that sending one waits for no receiver. */
enum { TRANSPORT_HEAD_BYTES = 3968 };

enum { TRANSPORT_VERSION = 1, TRANSPORT_TAGS = 32767 };

struct transport {
    unsigned version;

    /* Collective. Returns NULL, or why it failed. It may be opened again after a close. */
    const char *(*open)(unsigned *rank, unsigned *size);
    void (*close)(void);
    void (*all_gather)(const void *own, void *all, size_t size);

    /* At exit, when closed. */
    void (*finalize)(void);

    void (*send)(unsigned host, const void *head, size_t size);

    /* The size of a head that has arrived, or 0. Gives up at once if another thread is polling. */
    size_t (*poll)(void *head, unsigned *from);

    /* A body goes on its way during later polls, and then `to_free` is freed. Tags are from 1 to
     * TRANSPORT_TAGS. Each body must be received, if only into NULL. */
    void (*send_body)(unsigned host, int tag, const void *body, size_t size, void *to_free);
    void (*receive_body)(unsigned host, int tag, void *into, size_t size, bool yield);
    bool (*is_sending)(void);

    /* Collective among `hosts`. `*handle` is a tag that they agree on, and becomes the Fortran
     * handle of a new communicator. Returns NULL, or why there is none. */
    const char *(*communicator)(const unsigned *hosts, unsigned count, int *handle);
};

/* The one symbol that a plug-in exports. */
#define TRANSPORT_SYMBOL "claim_transport"
