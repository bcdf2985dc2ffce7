#include "wait.h"

#include "ctrl_c.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_t main_thread;
static unsigned main_waits;   /* nested ones count; under the GIL */
static claim_t entered_claim; /* by the main thread; under the GIL */
static unsigned other_waits;  /* of threads that are in no claim; under the GIL */
static _Thread_local claim_t own_claim;

/* The called function that the thread runs. NULL while that is in a wait of its own. */
static _Thread_local struct called *called;

static bool is_main_thread(void)
{
    return pthread_equal(pthread_self(), main_thread);
}

claim_t usual_claim(void)
{
    const claim_t current = claim_current();
    return current.id != 0 || claim_places(own_claim) == 0 ? current : own_claim;
}

PyObject *set_own_claim(claim_t claim, bool enters)
{
    own_claim = claim;
    /* A thread that is waiting already would not ask for room if the claim has just shrunk. */
    const claim_t wanted = enters && other_waits == 0 ? claim : (claim_t){0};
    if (!is_main_thread() || main_waits > 0 || wanted.id == entered_claim.id)
        Py_RETURN_NONE;
    const bool leaves = entered_claim.id != 0;
    entered_claim = wanted;
    PyThreadState *state = PyEval_SaveThread();
    claim_status status = leaves ? claim_leave() : CLAIM_OK;
    if (status == CLAIM_OK && wanted.id != 0)
        status = claim_enter(wanted);
    PyEval_RestoreThread(state);
    entered_claim = claim_current();
    return status == CLAIM_OK ? Py_NewRef(Py_None) : raise_status(status, NULL);
}

bool main_is_entered(void)
{
    return entered_claim.id != 0;
}

bool main_keeps_core(void)
{
    return main_is_entered() && main_waits == 0;
}

bool works_for_main(void)
{
    return called != NULL ? called->caller.is_main : is_main_thread();
}

static bool has_threads(void)
{
    static PyObject *function;
    PyObject *count = call_package(&function, "_thread", "_count", PyTuple_New(0));
    const bool has_any = count == NULL || PyObject_IsTrue(count);
    if (count == NULL)
        PyErr_Clear();
    Py_XDECREF(count);
    return has_any;
}

struct caller this_caller(void)
{
    const bool is_alone =
        called != NULL ? !called->shares_core : is_main_thread() && !has_threads();
    return (struct caller){works_for_main(), is_alone};
}

void share_core(void)
{
    if (called == NULL || called->shares_core)
        return;
    called->shares_core = true;
    PyThreadState *state = PyEval_SaveThread();
    claim_block_begin();
    PyEval_RestoreThread(state);
}

void called_begin(struct called *function, struct caller caller)
{
    *function = (struct called){.caller = caller, .outer = called};
    called = function;
    if (!caller.is_alone || has_threads())
        share_core();
}

void called_end(const struct called *function)
{
    called = function->outer;
    if (!function->shares_core)
        return;
    PyThreadState *state = PyEval_SaveThread();
    claim_block_end();
    PyEval_RestoreThread(state);
}

/* The main thread may be waiting for this one, in Python, and keeps a core meanwhile. */
static bool make_room(void)
{
    static PyObject *function;
    claim_place_info home;
    if (!main_keeps_core() ||
        claim_place_inspect(claim_nth_place(entered_claim, 0), &home) != CLAIM_OK)
        return true;
    PyObject *result = call_package(&function, "claims._claim", "make_room",
                                    Py_BuildValue("(N)", PyBool_FromLong(home.cores <= 1)));
    Py_XDECREF(result);
    return result != NULL;
}

struct waited_call {
    wait_fn *fn;
    void *arg;
};

static void run_as_activity(void *arg)
{
    const struct waited_call *wait = arg;
    const claim_status status = wait->fn(wait->arg);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static claim_status run_in(claim_t claim, wait_fn *fn, void *arg)
{
    if (claim.id == 0 || claim.id == claim_current().id)
        return fn(arg);
    return claim_infect(claim, run_as_activity, &(struct waited_call){fn, arg}, 0);
}

static claim_status run_without_gil(claim_t claim, wait_fn *fn, void *arg)
{
    struct called *function = called;
    const bool shares_core = function != NULL && function->shares_core;
    called = NULL;
    PyThreadState *state = PyEval_SaveThread();
    if (shares_core)
        claim_block_end();
    const claim_status status = run_in(claim, fn, arg);
    if (shares_core)
        claim_block_begin();
    PyEval_RestoreThread(state);
    called = function;
    return status;
}

static bool sigint_raises(void)
{
    static PyObject *function;
    PyObject *answer = call_package(&function, "claims._claim", "sigint_raises", PyTuple_New(0));
    const bool raises = answer == Py_True;
    Py_XDECREF(answer);
    return raises;
}

static void end_main_wait(void)
{
    ctrl_c_main_end();
    /* Threads that came during the wait have not asked for room. */
    if (other_waits > 0 && main_is_entered())
        (void)raise(SIGURG);
}

bool wait_for(claim_t claim, wait_fn *fn, void *arg)
{
    const bool on_main = is_main_thread();
    const bool is_other = !on_main && claim_current().id == 0;
    if (on_main && main_waits++ == 0)
        ctrl_c_main_begin(sigint_raises);
    if (is_other)
        ctrl_c_other_begin();
    other_waits += is_other;
    /* A signal from before the wait began has not interrupted anything. */
    const bool may_start =
        on_main ? !PyErr_Occurred() && PyErr_CheckSignals() == 0 : !is_other || make_room();
    const claim_status status = may_start ? run_without_gil(claim, fn, arg) : CLAIM_OK;
    other_waits -= is_other;
    if (is_other)
        ctrl_c_other_end();
    if (status != CLAIM_OK && PyErr_CheckSignals() == 0)
        raise_status(status, NULL);
    if (on_main && --main_waits == 0)
        end_main_wait();
    return may_start && status == CLAIM_OK;
}

PyObject *wait_then_none(claim_t claim, wait_fn *fn, void *arg)
{
    return wait_for(claim, fn, arg) ? Py_NewRef(Py_None) : NULL;
}

PyObject *raise_status(claim_status status, const char *cause)
{
    static PyObject *function;
    PyObject *arguments =
        Py_BuildValue("sy", claim_status_name(status), cause != NULL ? cause : claim_error());
    Py_XDECREF(call_package(&function, "claims._errors", "raise_status", arguments));
    return NULL;
}

PyObject *call_package(PyObject **cache, const char *module, const char *name, PyObject *arguments)
{
    if (*cache == NULL && arguments != NULL) {
        PyObject *imported = PyImport_ImportModule(module);
        *cache = imported != NULL ? PyObject_GetAttrString(imported, name) : NULL;
        Py_XDECREF(imported);
    }
    PyObject *result =
        *cache != NULL && arguments != NULL ? PyObject_CallObject(*cache, arguments) : NULL;
    Py_XDECREF(arguments);
    return result;
}

PyGILState_STATE take_gil(void)
{
    /* Making a thread state costs 6 µs, so a worker keeps its first. Workers never end. */
    if (PyGILState_GetThisThreadState() == NULL) {
        (void)PyGILState_Ensure();
        (void)PyEval_SaveThread();
    }
    return PyGILState_Ensure();
}

void fail_with_exception(void)
{
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_Clear();
        claim_fail(CLAIM_INTERRUPTED, "the program was interrupted");
    } else {
        PyErr_WriteUnraisable(NULL);
        claim_fail(CLAIM_FAILED, "Python failed at another place, and printed the cause there");
    }
}

static void forget_parent(void)
{
    main_thread = pthread_self();
    main_waits = 0;
    other_waits = 0;
    called = NULL;
    ctrl_c_forget_parent();
    entered_claim.id = 0;
}

bool wait_init(void)
{
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread =
        threading != NULL ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread != NULL ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (ident != NULL)
        main_thread = (pthread_t)PyLong_AsUnsignedLong(ident);
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    pthread_atfork(NULL, NULL, forget_parent);
    return !PyErr_Occurred();
}
