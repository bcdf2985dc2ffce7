/* Constraints, claims and places. */
#include "module.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

static const char constraint_capsule[] = "claim_constraint";

static void free_constraint(PyObject *capsule)
{
    claim_constraint_free(PyCapsule_GetPointer(capsule, constraint_capsule));
}

static int parse_constraint(PyObject *capsule, void *out)
{
    return (*(claim_constraint **)out = PyCapsule_GetPointer(capsule, constraint_capsule)) != NULL;
}

static PyObject *py_constraint(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *text = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    claim_constraint *want = claim_constraint_parse(text);
    if (want == NULL)
        return raise_status(CLAIM_INVALID, NULL);
    const size_t size = claim_constraint_print(want, NULL, 0) + 1;
    char *normal = malloc(size);
    PyObject *capsule = normal != NULL ? PyCapsule_New(want, constraint_capsule, free_constraint)
                                       : PyErr_NoMemory();
    PyObject *result = NULL;
    if (capsule != NULL) {
        claim_constraint_print(want, normal, size);
        result = Py_BuildValue("Ns", capsule, normal);
    } else {
        claim_constraint_free(want);
    }
    free(normal);
    return result;
}

struct claim_request {
    claim_t claim;
    claim_constraint *want;
    int sticky;
};

static claim_status invade(void *arg)
{
    struct claim_request *request = arg;
    return claim_invade(request->want, &request->claim);
}

static PyObject *py_invade(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    struct claim_request request = {0};
    if (!parse_constraint(capsule, (void *)&request.want) ||
        !wait_for((claim_t){0}, invade, &request))
        return NULL;
    return PyLong_FromUnsignedLongLong(request.claim.id);
}

static claim_status reinvade(void *arg)
{
    const struct claim_request *request = arg;
    return request->sticky ? claim_reinvade(request->claim, request->want)
                           : claim_reinvade_with(request->claim, request->want, NULL, NULL);
}

static PyObject *py_reinvade(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct claim_request request;
    if (!PyArg_ParseTuple(arguments, "O&O&p", parse_handle, &request.claim, parse_constraint,
                          &request.want, &request.sticky))
        return NULL;
    return wait_then_none((claim_t){0}, reinvade, &request);
}

static claim_status retreat(void *claim)
{
    return claim_retreat(*(claim_t *)claim);
}

static PyObject *py_retreat(PyObject *Py_UNUSED(module), PyObject *handle)
{
    claim_t claim;
    return parse_handle(handle, &claim) ? wait_then_none((claim_t){0}, retreat, &claim) : NULL;
}

static PyObject *py_own(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    claim_t claim;
    int enters = 0;
    if (!PyArg_ParseTuple(arguments, "O&p", parse_handle, &claim, &enters))
        return NULL;
    return set_own_claim(claim, enters);
}

static PyObject *py_is_entered(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(main_is_entered());
}

static PyObject *py_keeps_core(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(main_keeps_core());
}

static PyObject *py_here(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    claim_place_info info;
    if (claim_here().id == 0 || claim_place_inspect(claim_here(), &info) != CLAIM_OK)
        return Py_BuildValue("Ki", (unsigned long long)usual_claim().id, 0);
    return Py_BuildValue("KI", (unsigned long long)info.claim.id, info.index);
}

static PyObject *py_size(PyObject *Py_UNUSED(module), PyObject *handle)
{
    claim_t claim;
    if (!parse_handle(handle, &claim))
        return NULL;
    return Py_BuildValue("III", claim_cores(claim), claim_places(claim), claim_alternative(claim));
}

struct place_report {
    claim_place place;
    claim_place_info info;
    size_t cpu_count;
    unsigned cpus[CPU_SETSIZE * 8];
};

static claim_status report_place(void *arg)
{
    struct place_report *report = arg;
    const size_t room = sizeof report->cpus / sizeof *report->cpus;
    const size_t count = claim_place_cpus(report->place, report->cpus, room);
    report->cpu_count = count < room ? count : room;
    return claim_place_inspect(report->place, &report->info);
}

static PyObject *py_place(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    claim_t claim;
    long index = 0;
    struct place_report report;
    if (!PyArg_ParseTuple(arguments, "O&l", parse_handle, &claim, &index) ||
        !find_place(claim, index, &report.place) || !wait_for((claim_t){0}, report_place, &report))
        return NULL;
    return Py_BuildValue("IIIy#", report.info.cores, report.info.host, report.info.numa_node,
                         report.cpus, (Py_ssize_t)(report.cpu_count * sizeof *report.cpus));
}

struct description {
    claim_t claim;
    char text[4096];
};

static claim_status describe(void *arg)
{
    struct description *description = arg;
    claim_describe(description->claim, description->text, sizeof description->text);
    return CLAIM_OK;
}

static PyObject *py_describe(PyObject *Py_UNUSED(module), PyObject *handle)
{
    struct description description;
    if (!parse_handle(handle, &description.claim) ||
        !wait_for((claim_t){0}, describe, &description))
        return NULL;
    return PyUnicode_FromString(description.text);
}

/* Claims gives all the job's CPUs to the child of a fork in a claim. Python's children work for the
 * claim, and subprocess and joblib run none of the interpreter's fork handlers. */
static cpu_set_t children_cpus[8];
static _Thread_local bool forks_in_claim;

static void note_fork(void)
{
    forks_in_claim = claim_current().id != 0;
}

static void confine_child(void)
{
    if (forks_in_claim)
        (void)sched_setaffinity(0, sizeof children_cpus, children_cpus);
}

static PyObject *py_confine_children(PyObject *Py_UNUSED(module), PyObject *cpus)
{
    /* Only now, after the first invade, so that it runs after the handler of Claims. */
    static bool follows_forks;
    if (!follows_forks)
        follows_forks = pthread_atfork(note_fork, NULL, confine_child) == 0;
    CPU_ZERO_S(sizeof children_cpus, children_cpus);
    for (Py_ssize_t i = 0; i < PyTuple_Size(cpus) && !PyErr_Occurred(); i++)
        CPU_SET_S(PyLong_AsSize_t(PyTuple_GetItem(cpus, i)), sizeof children_cpus, children_cpus);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *job_app;

static int run_app(int Py_UNUSED(argc), char **Py_UNUSED(argv))
{
    const PyGILState_STATE gil = take_gil();
    PyObject *result = PyObject_CallNoArgs(job_app);
    const long status = result != NULL ? PyLong_AsLong(result) : EXIT_FAILURE;
    Py_XDECREF(result);
    if (PyErr_Occurred())
        PyErr_Print();
    PyGILState_Release(gil);
    return (int)status;
}

static PyObject *py_job_main(PyObject *Py_UNUSED(module), PyObject *app)
{
    job_app = app;
    PyThreadState *state = PyEval_SaveThread();
    const int status = claim_job_main(0, (char *[]){NULL}, run_app);
    PyEval_RestoreThread(state);
    return PyLong_FromLong(status);
}

static PyObject *py_library(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Dl_info info = {.dli_fname = ""};
    (void)dladdr(claim_version(), &info);
    return Py_BuildValue("sN", claim_version(), PyUnicode_DecodeFSDefault(info.dli_fname));
}

PyMethodDef claim_functions[] = {
    {"constraint", py_constraint, METH_VARARGS, NULL},
    {"invade", py_invade, METH_O, NULL},
    {"reinvade", py_reinvade, METH_VARARGS, NULL},
    {"retreat", py_retreat, METH_O, NULL},
    {"own", py_own, METH_VARARGS, NULL},
    {"is_entered", py_is_entered, METH_NOARGS, NULL},
    {"keeps_core", py_keeps_core, METH_NOARGS, NULL},
    {"here", py_here, METH_NOARGS, NULL},
    {"size", py_size, METH_O, NULL},
    {"place", py_place, METH_VARARGS, NULL},
    {"describe", py_describe, METH_O, NULL},
    {"confine_children", py_confine_children, METH_O, NULL},
    {"job_main", py_job_main, METH_O, NULL},
    {"library", py_library, METH_NOARGS, NULL},
    {0},
};
