/* Calling a kernel: from Python's objects to a launch, and from its pieces back to Python. */
#include "module.h"

#include "ctrl_c.h"
#include "launch.h"
#include "reply.h"

#include <string.h>

/* What a variant is compiled for, as claims._signature reads it. `kind` is NumPy's letter. */
struct parameter {
    char role, kind, item_size, dims, is_read_only;
};

struct kernel_call {
    struct kernel_launch launch;
    struct parameter signature[MOST_PARAMETERS];
    union {
        Py_buffer buffer;
        struct array_ref ref;
    } held[MOST_PARAMETERS];
    claim_t claim; /* of the distributed arrays, if there are any */
};

/* From a format of the struct module. 0 for what no kernel takes. */
static char kind_of(const Py_buffer *buffer)
{
    const char *format = buffer->format + (buffer->format[0] == '@');
    if (strcmp(format, "Zf") == 0 || strcmp(format, "Zd") == 0)
        return 'c';
    static const char letters[] = "?fdbhilqBHILQ", kinds[] = "bffiiiiiuuuuu";
    const char *found = format[0] != '\0' && format[1] == '\0' ? strchr(letters, format[0]) : NULL;
    if (found == NULL)
        return 0;
    return kinds[found - letters];
}

static bool set_scalar(struct kernel_call *call, size_t i, char kind, const void *bytes,
                       size_t size)
{
    call->launch.arguments[i] = (struct argument){.role = ROLE_SCALAR, .item_size = (int64_t)size};
    memcpy(call->launch.arguments[i].operand.value, bytes, size);
    call->signature[i] = (struct parameter){ROLE_SCALAR, kind, (char)size, 0, 0};
    return true;
}

static bool read_integer(struct kernel_call *call, size_t i, PyObject *object)
{
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow == 0)
        return set_scalar(call, i, 'i', &value, sizeof value);
    const unsigned long long large = PyLong_AsUnsignedLongLong(object);
    return !PyErr_Occurred() && set_scalar(call, i, 'u', &large, sizeof large);
}

static bool refuse(size_t i, const char *cause)
{
    PyErr_Format(PyExc_TypeError, "argument %zu of the kernel %s", i + 1, cause);
    return false;
}

/* On success, an array's buffer stays held. */
static bool read_buffer(struct kernel_call *call, size_t i, PyObject *object, char role)
{
    Py_buffer *buffer = &call->held[i].buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO) != 0)
        return false;
    const char kind = kind_of(buffer);
    if (kind == 0 || buffer->ndim == 0 || buffer->ndim > CLAIM_MAX_DIMS) {
        const bool is_scalar = kind != 0 && buffer->ndim == 0 &&
                               set_scalar(call, i, kind, buffer->buf, (size_t)buffer->itemsize);
        PyBuffer_Release(buffer);
        return is_scalar || refuse(i, "must have at most 4 dimensions, and aligned numbers of a "
                                      "C type in this machine's byte order");
    }
    struct argument *argument = &call->launch.arguments[i];
    *argument = (struct argument){role, buffer->ndim, buffer->itemsize, {.data = buffer->buf}};
    for (int dim = 0; dim < buffer->ndim; dim++) {
        argument->operand.shape[dim] = buffer->shape[dim];
        argument->operand.strides[dim] = buffer->strides[dim];
    }
    call->signature[i] = (struct parameter){role, kind, (char)buffer->itemsize, (char)buffer->ndim,
                                            (char)(buffer->readonly || role == ROLE_WHOLE)};
    return true;
}

static bool read_distributed(struct kernel_call *call, size_t i, PyObject *object, char role)
{
    static const char kinds[] = {
        [CLAIM_F64] = 'f', [CLAIM_F32] = 'f', [CLAIM_I8] = 'i',  [CLAIM_I16] = 'i',
        [CLAIM_I32] = 'i', [CLAIM_I64] = 'i', [CLAIM_U8] = 'u',  [CLAIM_U16] = 'u',
        [CLAIM_U32] = 'u', [CLAIM_U64] = 'u', [CLAIM_C64] = 'c', [CLAIM_C128] = 'c',
    };
    static PyObject *name;
    if (name == NULL && (name = PyUnicode_InternFromString("_ref")) == NULL)
        return false;
    struct array_ref *ref = &call->held[i].ref;
    PyObject *bytes = PyObject_GetAttr(object, name);
    const bool is_array = bytes != NULL && parse_array_ref(bytes, ref);
    Py_XDECREF(bytes);
    if (!is_array)
        return refuse(i, role == ROLE_HALO ? "is named in halo=, so it must be a distributed array"
                                           : "is neither a number nor an array");
    if (role == ROLE_WHOLE)
        return refuse(i, "is named in whole=, so it must be a NumPy array");
    call->claim = ref->claim;
    if (role != ROLE_HALO)
        role = ROLE_DISTRIBUTED;
    call->launch.arguments[i] =
        (struct argument){role, ref->view.dims, (int64_t)ref->item_size, {.data = ref}};
    call->signature[i] = (struct parameter){role, kinds[ref->type], (char)ref->item_size,
                                            (char)ref->view.dims, (char)(role == ROLE_HALO)};
    return true;
}

static bool read_argument(struct kernel_call *call, size_t i, PyObject *object, char role)
{
    if (role == ROLE_HALO)
        return read_distributed(call, i, object, role);
    if (PyFloat_CheckExact(object))
        return set_scalar(call, i, 'f', &(double){PyFloat_AsDouble(object)}, sizeof(double));
    if (PyBool_Check(object))
        return set_scalar(call, i, 'b', &(bool){object == Py_True}, sizeof(bool));
    if (PyObject_CheckBuffer(object))
        return read_buffer(call, i, object, role);
    if (PyLong_Check(object))
        return read_integer(call, i, object);
    if (!PyComplex_Check(object))
        return read_distributed(call, i, object, role);
    const double parts[] = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)};
    return set_scalar(call, i, 'c', parts, sizeof parts);
}

/* The launch's count is that of the arguments that were read, after a failure too. */
static bool read_arguments(struct kernel_call *call, const char *roles, PyObject *objects)
{
    size_t *count = &call->launch.count;
    for (Py_ssize_t next = 0; roles[*count] != '\0' && *count < MOST_PARAMETERS; ++*count) {
        if (roles[*count] == ROLE_FIRST) {
            call->launch.arguments[*count] = (struct argument){.role = ROLE_FIRST};
            call->signature[*count] = (struct parameter){ROLE_FIRST, 'i', sizeof(int64_t), 0, 0};
            continue;
        }
        PyObject *object = PyTuple_GetItem(objects, next++);
        if (object == NULL || !read_argument(call, *count, object, roles[*count]))
            return false;
    }
    const char *objection = launch_objection(&call->launch);
    if (objection != NULL)
        raise_status(CLAIM_INVALID, objection);
    return objection == NULL;
}

static bool must_stop(const struct kernel_launch *launch)
{
    return launch->is_for_main && ctrl_c_was_pressed();
}

static claim_status run(void *launch)
{
    const claim_status status = launch_run(launch);
    return must_stop(launch) ? CLAIM_INTERRUPTED : status;
}

static PyObject *launch_variant(struct kernel_call *call, PyObject *keys)
{
    PyObject *signature = PyBytes_FromStringAndSize(
        (char *)call->signature, (Py_ssize_t)(call->launch.count * sizeof *call->signature));
    PyObject *key = signature != NULL ? PyObject_GetItem(keys, signature) : NULL;
    Py_XDECREF(signature);
    if (key == NULL || !PyLong_Check(key))
        return key;
    call->launch.key = PyLong_AsUnsignedLongLong(key);
    Py_DECREF(key);
    call->launch.is_for_main = works_for_main();
    reply_slot failure = NULL;
    call->launch.context = (void *)&failure;
    PyObject *result = wait_for(call->claim, run, &call->launch) ? reply_take(&failure) : NULL;
    free(failure);
    return result;
}

static PyObject *py_launch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *keys = NULL, *objects = NULL;
    const char *roles = NULL;
    if (!PyArg_ParseTuple(arguments, "OyO", &keys, &roles, &objects))
        return NULL;
    struct kernel_call call;
    call.launch.count = 0;
    call.claim = usual_claim();
    PyObject *result = read_arguments(&call, roles, objects) ? launch_variant(&call, keys) : NULL;
    for (size_t i = 0; i < call.launch.count; i++)
        if (call.signature[i].role == ROLE_PLAIN || call.signature[i].role == ROLE_WHOLE)
            PyBuffer_Release(&call.held[i].buffer);
    return result;
}

/* Python answers with an address, or with a failure for the caller. */
static kernel_entry *ask_for_entry(const struct kernel_launch *launch, uint64_t key)
{
    static PyObject *function;
    claim_place_info origin = {0};
    if (launch->origin.id != 0)
        (void)claim_place_inspect(launch->origin, &origin);
    const PyGILState_STATE gil = take_gil();
    PyObject *answer = call_package(&function, "claims._variants", "find_entry",
                                    Py_BuildValue("KI", (unsigned long long)key, origin.index));
    kernel_entry *entry = NULL;
    if (answer != NULL && PyLong_Check(answer)) {
        const void *address = PyLong_AsVoidPtr(answer);
        memcpy((void *)&entry, (const void *)&address, sizeof address);
        Py_DECREF(answer);
    } else {
        reply_send(launch->origin, launch->context, answer);
    }
    PyGILState_Release(gil);
    return entry;
}

/* Compiled code is never freed, and keys are counted up, so a small table for each thread spares
 * nearly all pieces the GIL. */
static kernel_entry *find_entry(const struct kernel_launch *launch, uint64_t key)
{
    enum { REMEMBERED = 128 };
    static _Thread_local struct {
        uint64_t key;
        kernel_entry *entry;
    } known[REMEMBERED];
    if (must_stop(launch)) {
        if (launch->origin.id != 0)
            claim_fail(CLAIM_INTERRUPTED, "the kernel was interrupted");
        return NULL;
    }
    const size_t i = key % REMEMBERED;
    if (known[i].key != key || known[i].entry == NULL) {
        known[i].entry = ask_for_entry(launch, key);
        known[i].key = key;
    }
    return known[i].entry;
}

static void report_failure(const struct kernel_launch *launch, const struct raised *raised)
{
    static PyObject *function;
    const PyGILState_STATE gil = take_gil();
    PyObject *address = Py_BuildValue("(N)", PyLong_FromVoidPtr((void *)raised));
    PyObject *failure = PyErr_Occurred()
                            ? NULL
                            : call_package(&function, "claims._variants", "pack_raised", address);
    reply_send(launch->origin, launch->context, failure);
    PyGILState_Release(gil);
}

const struct launch_hooks launch_hooks = {find_entry, report_failure};

PyMethodDef kernel_functions[] = {
    {"launch", py_launch, METH_VARARGS, NULL},
    {0},
};
