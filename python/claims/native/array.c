/* Distributed arrays. Python keeps each as the bytes of a struct array_ref. */
#include "module.h"

#include "array_ref.h"

#include <string.h>

static const claim_t anywhere;

int parse_array_ref(PyObject *object, void *ref)
{
    if (!PyBytes_Check(object) || PyBytes_Size(object) != sizeof(struct array_ref)) {
        PyErr_SetString(PyExc_TypeError, "this is no distributed array");
        return 0;
    }
    memcpy(ref, PyBytes_AsString(object), sizeof(struct array_ref));
    return 1;
}

static int parse_sizes(PyObject *tuple, void *out)
{
    size_t *sizes = out;
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple) && i < CLAIM_MAX_DIMS && !PyErr_Occurred(); i++)
        sizes[i] = PyLong_AsSize_t(PyTuple_GetItem(tuple, i));
    return !PyErr_Occurred();
}

static PyObject *build_sizes(const size_t *sizes)
{
    return Py_BuildValue("nnnn", sizes[0], sizes[1], sizes[2], sizes[3]);
}

static PyObject *build_array(const struct array_ref *ref)
{
    return Py_BuildValue("y#iINN", ref, (Py_ssize_t)sizeof *ref, ref->type, ref->view.dims,
                         build_sizes(ref->view.shape), build_sizes(ref->halo));
}

struct creation {
    claim_t claim;
    claim_array_spec spec;
    const char *path;
    struct array_ref ref;
};

static claim_status create(void *arg)
{
    struct creation *creation = arg;
    claim_array array;
    const claim_status status =
        creation->path != NULL
            ? claim_array_load(creation->claim, creation->path, &creation->spec, &array)
            : claim_array_create(creation->claim, &creation->spec, &array);
    return status == CLAIM_OK ? array_ref_of(array, &creation->ref) : status;
}

static PyObject *py_create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct creation creation = {0};
    claim_array_spec *spec = &creation.spec;
    size_t split[CLAIM_MAX_DIMS] = {0}, periodic[CLAIM_MAX_DIMS] = {0};
    int follow = 0;
    if (!PyArg_ParseTuple(arguments, "O&yiIO&O&O&O&p", parse_handle, &creation.claim,
                          &creation.path, &spec->type, &spec->dims, parse_sizes, spec->shape,
                          parse_sizes, split, parse_sizes, spec->halo, parse_sizes, periodic,
                          &follow))
        return NULL;
    for (size_t dim = 0; dim < CLAIM_MAX_DIMS; dim++) {
        spec->split[dim] = split[dim] != 0 ? CLAIM_BLOCK : CLAIM_WHOLE;
        spec->periodic[dim] = periodic[dim] != 0;
    }
    spec->follow = follow != 0;
    if (spec->type != 0)
        creation.path = NULL;
    return wait_for(anywhere, create, &creation) ? build_array(&creation.ref) : NULL;
}

static PyObject *py_box(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct array_ref ref;
    size_t first[CLAIM_MAX_DIMS] = {0}, shape[CLAIM_MAX_DIMS] = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&", parse_array_ref, &ref, parse_sizes, first,
                          parse_sizes, shape))
        return NULL;
    ref.view = claim_view_box(ref.view, first, shape);
    const claim_status status = claim_view_check(ref.view);
    return status == CLAIM_OK ? build_array(&ref) : raise_status(status, NULL);
}

static bool parse_index(PyObject *object, size_t extent, size_t *out)
{
    if (!PyIndex_Check(object))
        return false;
    const Py_ssize_t index = PyNumber_AsSsize_t(object, NULL);
    if (index == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return false;
    }
    *out = (size_t)index + (index < 0 ? extent : 0);
    return *out < extent;
}

/* Python deals with all other keys, and says what is wrong with them. */
static PyObject *py_element(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct array_ref ref;
    PyObject *key = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O", parse_array_ref, &ref, &key))
        return NULL;
    const bool is_tuple = PyTuple_Check(key);
    if ((is_tuple ? PyTuple_Size(key) : 1) != ref.view.dims)
        Py_RETURN_NONE;
    size_t first[CLAIM_MAX_DIMS] = {0};
    for (unsigned dim = 0; dim < ref.view.dims; dim++)
        if (!parse_index(is_tuple ? PyTuple_GetItem(key, dim) : key, ref.view.shape[dim],
                         &first[dim]))
            Py_RETURN_NONE;
    ref.view = claim_view_box(ref.view, first, (size_t[CLAIM_MAX_DIMS]){1, 1, 1, 1});
    return PyBytes_FromStringAndSize((const char *)&ref, sizeof ref);
}

static PyObject *py_claim_of(PyObject *Py_UNUSED(module), PyObject *bytes)
{
    struct array_ref ref;
    return parse_array_ref(bytes, &ref) ? PyLong_FromUnsignedLongLong(ref.claim.id) : NULL;
}

struct operation {
    const char *name;
    struct array_ref ref, other;
    void *memory;
};

static claim_status operate(void *arg)
{
    const struct operation *operation = arg;
    const char *name = operation->name;
    const claim_view view = operation->ref.view, other = operation->other.view;
    void *memory = operation->memory;
    if (strcmp(name, "get") == 0)
        return claim_view_get(view, memory);
    if (strcmp(name, "put") == 0)
        return claim_view_put(view, memory);
    if (strcmp(name, "exchange") == 0)
        return claim_array_exchange(view.array);
    if (strcmp(name, "sum") == 0)
        return claim_view_reduce(view, CLAIM_SUM, memory);
    if (strcmp(name, "min") == 0)
        return claim_view_reduce(view, CLAIM_MIN, memory);
    if (strcmp(name, "max") == 0)
        return claim_view_reduce(view, CLAIM_MAX, memory);
    if (strcmp(name, "dot") == 0)
        return claim_view_dot(view, other, memory);
    if (strcmp(name, "copy") == 0)
        return claim_view_copy(view, other);
    if (strcmp(name, "fill") == 0)
        return array_fill(&operation->ref, memory);
    if (strcmp(name, "save") == 0)
        return claim_array_save(view.array, memory);
    if (strcmp(name, "rebalance") == 0)
        return claim_array_rebalance(view.array);
    return strcmp(name, "destroy") == 0 ? claim_array_destroy(view.array) : CLAIM_INVALID;
}

static PyObject *py_operate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct operation operation = {0};
    Py_buffer buffer = {0};
    if (!PyArg_ParseTuple(arguments, "sO&|y*O&", &operation.name, parse_array_ref, &operation.ref,
                          &buffer, parse_array_ref, &operation.other))
        return NULL;
    operation.memory = buffer.buf;
    PyObject *result = wait_then_none(anywhere, operate, &operation);
    PyBuffer_Release(&buffer);
    return result;
}

struct part_holding {
    struct array_ref ref;
    claim_place place;
    claim_part part;
    claim_hold hold;
};

static const char hold_capsule[] = "claim_hold";

static claim_status hold(void *arg)
{
    struct part_holding *holding = arg;
    return claim_view_hold(holding->ref.view, holding->place, &holding->part, &holding->hold);
}

/* The hold is this process's own, so this does not wait. It fails only in the child of a fork. */
static void release_hold(PyObject *capsule)
{
    struct part_holding *holding = PyCapsule_GetPointer(capsule, hold_capsule);
    if (holding->hold.id != 0)
        (void)claim_array_release(holding->hold);
    free(holding);
}

static PyObject *py_hold(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct part_holding *holding = calloc(1, sizeof *holding);
    if (holding == NULL)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(holding, hold_capsule, release_hold);
    if (capsule == NULL) {
        free(holding);
        return NULL;
    }
    long index = 0;
    if (!PyArg_ParseTuple(arguments, "O&l", parse_array_ref, &holding->ref, &index) ||
        !find_place(holding->ref.claim, index, &holding->place) ||
        !wait_for(anywhere, hold, holding)) {
        Py_DECREF(capsule);
        return NULL;
    }
    const claim_part *part = &holding->part;
    return Py_BuildValue("NNNN(nnnn)", capsule, PyLong_FromVoidPtr(part->data),
                         build_sizes(part->first), build_sizes(part->count), part->stride[0],
                         part->stride[1], part->stride[2], part->stride[3]);
}

PyMethodDef array_functions[] = {
    {"create", py_create, METH_VARARGS, NULL},
    {"box", py_box, METH_VARARGS, NULL},
    {"claim_of", py_claim_of, METH_O, NULL},
    {"operate", py_operate, METH_VARARGS, NULL},
    {"hold", py_hold, METH_VARARGS, NULL},
    {"element", py_element, METH_VARARGS, NULL},
    {0},
};
