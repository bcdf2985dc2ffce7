/* Calls at other places. Requests and replies are bytes that claims._calls makes and reads. */
#include "module.h"

#include "interruptible.h"
#include "reply.h"

#include <string.h>

/* A short request goes by claim_at(), and a reply that fits comes back in the same bytes. Anything
 * longer travels one way only. Below the least room, a message costs no less. */
enum { LEAST_ROOM = 96, MOST_ROOM = 1024 };

struct call_message {
    claim_place origin;
    reply_slot *slot;
    struct caller caller;
    PyObject *lent;    /* The request itself, in place of its bytes. The caller keeps it alive. */
    size_t size, room; /* The size is 0 on return if the reply went to the slot. */
    char bytes[];
};

static void serve(void *arg)
{
    static PyObject *function;
    struct call_message *message = arg;
    const PyGILState_STATE gil = take_gil();
    PyObject *request = message->lent != NULL
                            ? PyTuple_Pack(1, message->lent)
                            : Py_BuildValue("(y#)", message->bytes, (Py_ssize_t)message->size);
    struct interruptible code;
    struct called called;
    called_begin(&called, message->caller);
    interruptible_begin(&code, message->caller.is_main);
    PyObject *reply = call_package(&function, "claims._calls", "serve", request);
    interruptible_end(&code);
    called_end(&called);
    if (reply != NULL && (size_t)PyBytes_Size(reply) <= message->room) {
        message->size = (size_t)PyBytes_Size(reply);
        memcpy(message->bytes, PyBytes_AsString(reply), message->size);
        Py_DECREF(reply);
    } else {
        message->size = 0;
        reply_send(message->origin, message->slot, reply);
    }
    PyGILState_Release(gil);
}

struct place_call {
    PyObject *request;
    const char *bytes; /* of the request */
    size_t size;
    struct call_message *message;
    size_t count;
    struct call_target {
        claim_place place;
        reply_slot slot;
    } * targets;
};

static claim_status send_requests(void *arg)
{
    const struct place_call *call = arg;
    struct call_message *message = call->message;
    message->origin = claim_here();
    message->slot = &call->targets->slot;
    if (message->room > 0) {
        memcpy(message->bytes, call->bytes, message->size = call->size);
        return claim_at(call->targets->place, serve, message, sizeof *message + message->room);
    }
    claim_scope all;
    claim_finish_begin(&all);
    bool is_copied = false;
    for (size_t i = 0; i < call->count; i++) {
        const bool lends = can_skip_copy(call->size, call->targets[i].place);
        if (!lends && !is_copied)
            memcpy(message->bytes, call->bytes, call->size);
        is_copied |= !lends;
        message->slot = &call->targets[i].slot;
        message->lent = lends ? call->request : NULL;
        message->size = lends ? 0 : call->size;
        claim_at_async(call->targets[i].place, serve, message, sizeof *message + message->size);
    }
    message->size = 0;
    return claim_finish_end(&all);
}

static bool send_call(claim_t claim, struct place_call *call)
{
    call->bytes = PyBytes_AsString(call->request);
    call->size = (size_t)PyBytes_Size(call->request);
    const size_t room = call->size > LEAST_ROOM ? call->size : LEAST_ROOM;
    call->message = malloc(sizeof *call->message + room);
    if (call->message == NULL)
        return PyErr_NoMemory();
    memset(call->message, 0, sizeof *call->message + LEAST_ROOM);
    call->message->caller = this_caller();
    call->message->caller.is_alone &= call->count == 1;
    call->message->room = call->count == 1 && room <= MOST_ROOM ? room : 0;
    return wait_for(claim, send_requests, call);
}

static PyObject *take_reply(const struct place_call *call, size_t index)
{
    const struct call_message *message = call->message;
    return message->size > 0 ? PyBytes_FromStringAndSize(message->bytes, (Py_ssize_t)message->size)
                             : reply_take(&call->targets[index].slot);
}

static PyObject *py_call(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    claim_t claim;
    long index = 0;
    struct call_target target = {0};
    struct place_call call = {.count = 1, .targets = &target};
    if (!PyArg_ParseTuple(arguments, "O&lS", parse_handle, &claim, &index, &call.request) ||
        !find_place(claim, index, &target.place))
        return NULL;
    PyObject *reply = send_call(claim, &call) ? take_reply(&call, 0) : NULL;
    free(target.slot);
    free(call.message);
    return reply;
}

static PyObject *py_call_all(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    claim_t claim;
    claim_place home;
    struct place_call call = {0};
    if (!PyArg_ParseTuple(arguments, "O&S", parse_handle, &claim, &call.request) ||
        !find_place(claim, 0, &home))
        return NULL;
    call.count = claim_places(claim);
    call.targets = calloc(call.count + 1, sizeof *call.targets);
    if (call.targets == NULL)
        return PyErr_NoMemory();
    for (unsigned i = 0; i < call.count; i++)
        call.targets[i].place = claim_nth_place(claim, i);
    PyObject *replies = send_call(claim, &call) ? PyList_New((Py_ssize_t)call.count) : NULL;
    for (size_t i = 0; i < call.count; i++) {
        PyObject *reply = replies != NULL ? take_reply(&call, i) : NULL;
        if (reply == NULL || PyList_SetItem(replies, (Py_ssize_t)i, reply) != 0)
            Py_CLEAR(replies);
        free(call.targets[i].slot);
    }
    free(call.targets);
    free(call.message);
    return replies;
}

struct echo {
    claim_place place;
    Py_buffer buffer;
};

static void do_nothing(void *Py_UNUSED(arg))
{
}

static claim_status echo(void *arg)
{
    const struct echo *echo = arg;
    const size_t size = (size_t)echo->buffer.len;
    return claim_at(echo->place, do_nothing, size > 0 ? echo->buffer.buf : NULL, size);
}

/* With no tuple to make and parse, which would show in a short round trip. */
static PyObject *py_echo(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "echo takes a claim, a place and a buffer");
    claim_t claim;
    struct echo trip;
    const long index = PyLong_AsLong(arguments[1]);
    if (PyErr_Occurred() || !parse_handle(arguments[0], &claim) ||
        PyObject_GetBuffer(arguments[2], &trip.buffer, PyBUF_WRITABLE) != 0)
        return NULL;
    PyObject *result =
        find_place(claim, index, &trip.place) ? wait_then_none(claim, echo, &trip) : NULL;
    PyBuffer_Release(&trip.buffer);
    return result;
}

static PyObject *py_share_core(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    share_core();
    Py_RETURN_NONE;
}

PyMethodDef call_functions[] = {
    {"share_core", py_share_core, METH_NOARGS, NULL},
    {"call", py_call, METH_VARARGS, NULL},
    {"call_all", py_call_all, METH_VARARGS, NULL},
    {"echo", (PyCFunction)(void (*)(void))py_echo, METH_FASTCALL, NULL},
    {0},
};
