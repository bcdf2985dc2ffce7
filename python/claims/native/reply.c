#include "reply.h"

#include "wait.h"

#include <stdatomic.h>
#include <string.h>

struct envelope {
    reply_slot *slot;
    size_t size;
    char bytes[];
};

static void store(reply_slot *slot, const char *bytes, size_t size)
{
    struct reply *reply = malloc(sizeof *reply + size), *none = NULL;
    if (reply == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory for a reply");
        return;
    }
    reply->size = size;
    memcpy(reply->bytes, bytes, size);
    if (!atomic_compare_exchange_strong(slot, &none, reply))
        free(reply);
}

static void receive(void *arg)
{
    const struct envelope *envelope = arg;
    store(envelope->slot, envelope->bytes, envelope->size);
}

bool can_skip_copy(size_t size, claim_place other)
{
    /* Below it, asking another rank about its place would cost more than the copies. */
    enum { LEAST_BYTES = 256 << 10 };
    claim_place_info own, its;
    return size >= LEAST_BYTES && claim_place_inspect(claim_here(), &own) == CLAIM_OK &&
           claim_place_inspect(other, &its) == CLAIM_OK && own.host == its.host;
}

static void post(claim_place origin, reply_slot *slot, const char *bytes, size_t size)
{
    if (can_skip_copy(size, origin)) {
        store(slot, bytes, size);
        return;
    }
    struct envelope *envelope = malloc(sizeof *envelope + size);
    if (envelope == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory for a reply");
        return;
    }
    *envelope = (struct envelope){slot, size};
    memcpy(envelope->bytes, bytes, size);
    claim_at_async(origin, receive, envelope, sizeof *envelope + size);
    free(envelope);
}

void reply_send(claim_place origin, reply_slot *slot, PyObject *bytes)
{
    char *start = NULL;
    Py_ssize_t size = 0;
    if (bytes == NULL || PyBytes_AsStringAndSize(bytes, &start, &size) != 0) {
        fail_with_exception();
    } else if (origin.id == claim_here().id) {
        store(slot, start, (size_t)size);
    } else {
        PyThreadState *state = PyEval_SaveThread();
        post(origin, slot, start, (size_t)size);
        PyEval_RestoreThread(state);
    }
    Py_XDECREF(bytes);
}

PyObject *reply_take(reply_slot *slot)
{
    struct reply *reply = atomic_exchange(slot, NULL);
    PyObject *bytes = reply != NULL
                          ? PyBytes_FromStringAndSize(reply->bytes, (Py_ssize_t)reply->size)
                          : Py_NewRef(Py_None);
    free(reply);
    return bytes;
}
