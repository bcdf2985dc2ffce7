/* <claims-pfb.h>. Python records a pipeline anew for each run, and fields are their ids. */
#include "module.h"

#include <claims-pfb.h>
#include <string.h>

static const char pipeline_capsule[] = "pfb_pipeline";

static void free_pipeline(PyObject *capsule)
{
    pfb_destroy(PyCapsule_GetPointer(capsule, pipeline_capsule));
}

static int parse_pipeline(PyObject *capsule, void *out)
{
    return (*(pfb_pipeline **)out = PyCapsule_GetPointer(capsule, pipeline_capsule)) != NULL;
}

static PyObject *py_create(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    pfb_pipeline *pipeline = pfb_create();
    PyObject *capsule = pipeline != NULL ? PyCapsule_New(pipeline, pipeline_capsule, free_pipeline)
                                         : PyErr_NoMemory();
    if (capsule == NULL)
        pfb_destroy(pipeline);
    return capsule;
}

static claim_status run(void *pipeline)
{
    const claim_status status = pfb_run(pipeline);
    return status == CLAIM_INTERRUPTED ? status
                                       : CLAIM_OK; /* The others stick, with their cause. */
}

/* None, or NULL with the pipeline's failure. */
static PyObject *check(pfb_pipeline *pipeline)
{
    const char *cause = pfb_error(pipeline);
    return cause != NULL ? raise_status(pfb_run(pipeline), cause) : Py_NewRef(Py_None);
}

static PyObject *build_field(pfb_pipeline *pipeline, pfb_field field)
{
    return pfb_error(pipeline) != NULL ? check(pipeline) : PyLong_FromUnsignedLong(field.id);
}

static size_t count_doubles(Py_ssize_t bytes)
{
    return (size_t)bytes / sizeof(double);
}

static PyObject *py_read(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    const char *names = NULL;
    const double *missing = NULL;
    Py_ssize_t names_size = 0, count = 0, missing_size = 0;
    if (!PyArg_ParseTuple(arguments, "O&y#ny#", parse_pipeline, &pipeline, &names, &names_size,
                          &count, &missing, &missing_size))
        return NULL;
    const char **paths = (const char **)calloc((size_t)count + 1, sizeof *paths);
    if (paths == NULL)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; names += strlen(names) + 1)
        paths[i++] = names;
    PyThreadState *state = PyEval_SaveThread();
    pfb_set_missing(pipeline, missing, count_doubles(missing_size));
    const pfb_field field = pfb_read_series(pipeline, paths, (size_t)count);
    PyEval_RestoreThread(state);
    free((void *)paths);
    return build_field(pipeline, field);
}

static PyObject *py_layers(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    const double *values = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "O&y#", parse_pipeline, &pipeline, &values, &size))
        return NULL;
    const size_t count = count_doubles(size);
    return build_field(pipeline, count == 1 ? pfb_constant(pipeline, *values)
                                            : pfb_layers(pipeline, values, count));
}

static PyObject *py_combine(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    pfb_field a, b;
    pfb_operator op = PFB_ADD;
    if (!PyArg_ParseTuple(arguments, "O&IiI", parse_pipeline, &pipeline, &a.id, &op, &b.id))
        return NULL;
    return build_field(pipeline,
                       op == PFB_MASK ? pfb_mask(pipeline, a, b) : pfb_combine(pipeline, a, op, b));
}

static PyObject *py_slice(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    pfb_field field;
    unsigned axis = 0;
    Py_ssize_t begin = 0, end = 0;
    if (!PyArg_ParseTuple(arguments, "O&IInn", parse_pipeline, &pipeline, &field.id, &axis, &begin,
                          &end))
        return NULL;
    return build_field(pipeline, pfb_slice(pipeline, field, axis, (size_t)begin, (size_t)end));
}

static PyObject *py_reduce(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    pfb_field field;
    pfb_reduction reduction = PFB_SUM;
    unsigned axes = 0;
    if (!PyArg_ParseTuple(arguments, "O&IiI", parse_pipeline, &pipeline, &field.id, &reduction,
                          &axes))
        return NULL;
    return build_field(pipeline, pfb_reduce(pipeline, field, reduction, axes));
}

static PyObject *py_hydrology(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    const char *name = NULL;
    pfb_model model;
    Py_ssize_t dz_size = 0;
    if (!PyArg_ParseTuple(arguments, "O&sIIIIIIIddy#", parse_pipeline, &pipeline, &name,
                          &model.pressure.id, &model.saturation.id, &model.porosity.id,
                          &model.specific_storage.id, &model.evaptrans.id, &model.mask.id,
                          &model.dz_mult.id, &model.dx, &model.dy, &model.dz, &dz_size))
        return NULL;
    model.dz_count = count_doubles(dz_size);
    if (strcmp(name, "subsurface") == 0)
        return build_field(pipeline, pfb_subsurface_storage(pipeline, &model));
    if (strcmp(name, "surface") == 0)
        return build_field(pipeline, pfb_surface_storage(pipeline, &model));
    if (strcmp(name, "evapotranspiration") == 0)
        return build_field(pipeline, pfb_evapotranspiration(pipeline, &model));
    const pfb_water_table from = strcmp(name, "top") == 0 ? PFB_FROM_TOP : PFB_FROM_BOTTOM;
    return build_field(pipeline, pfb_water_table_depth(pipeline, &model, from));
}

static PyObject *py_grid(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    pfb_field field;
    if (!PyArg_ParseTuple(arguments, "O&I", parse_pipeline, &pipeline, &field.id))
        return NULL;
    const pfb_grid grid = pfb_grid_of(pipeline, field);
    PyObject *steps = PyList_New((Py_ssize_t)grid.shape[PFB_T]);
    for (size_t i = 0; steps != NULL && i < grid.shape[PFB_T]; i++) {
        PyObject *number = PyLong_FromUnsignedLongLong(pfb_step_number(pipeline, field, i));
        if (number == NULL || PyList_SetItem(steps, (Py_ssize_t)i, number) != 0)
            Py_CLEAR(steps);
    }
    return Py_BuildValue("(nnnn)(ddd)(ddd)N", grid.shape[0], grid.shape[1], grid.shape[2],
                         grid.shape[3], grid.origin[0], grid.origin[1], grid.origin[2],
                         grid.spacing[0], grid.spacing[1], grid.spacing[2], steps);
}

static PyObject *py_output(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pfb_pipeline *pipeline = NULL;
    const char *name = NULL;
    pfb_field field;
    Py_buffer into;
    if (!PyArg_ParseTuple(arguments, "O&sIy*", parse_pipeline, &pipeline, &name, &field.id, &into))
        return NULL;
    if (strcmp(name, "cells") == 0)
        pfb_to_memory(pipeline, field, into.buf, count_doubles(into.len));
    else if (strcmp(name, "summary") == 0)
        pfb_summarize(pipeline, field, into.buf);
    else if (strcmp(name, "summaries") == 0)
        pfb_summarize_steps(pipeline, field, into.buf);
    else
        pfb_write(pipeline, field, into.buf, NULL);
    PyBuffer_Release(&into);
    return check(pipeline);
}

static PyObject *py_run(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    pfb_pipeline *pipeline = NULL;
    if (!parse_pipeline(capsule, (void *)&pipeline) || !wait_for(usual_claim(), run, pipeline))
        return NULL;
    return check(pipeline);
}

PyMethodDef pfb_functions[] = {
    {"pfb_create", py_create, METH_NOARGS, NULL},
    {"pfb_read", py_read, METH_VARARGS, NULL},
    {"pfb_layers", py_layers, METH_VARARGS, NULL},
    {"pfb_combine", py_combine, METH_VARARGS, NULL},
    {"pfb_slice", py_slice, METH_VARARGS, NULL},
    {"pfb_reduce", py_reduce, METH_VARARGS, NULL},
    {"pfb_hydrology", py_hydrology, METH_VARARGS, NULL},
    {"pfb_grid", py_grid, METH_VARARGS, NULL},
    {"pfb_output", py_output, METH_VARARGS, NULL},
    {"pfb_run", py_run, METH_O, NULL},
    {0},
};
