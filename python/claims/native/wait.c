#include "wait.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* As everywhere in Python, Ctrl-C is for the main thread. */
static pthread_t main_thread;
static atomic_int main_waits; /* nested ones count */
static struct sigaction python_action;
static claim_t entered_claim; /* by the main thread; under the GIL */
static unsigned other_waits;  /* of threads that are in no claim; under the GIL */
static _Thread_local claim_t own_claim;

static void on_sigint(int number)
{
    python_action.sa_handler(number);
    if (atomic_load(&main_waits) > 0)
        claim_interrupt();
}

static bool sigint_raises(void)
{
    static PyObject *function;
    PyObject *answer = call_package(&function, "claims._claim", "sigint_raises", PyTuple_New(0));
    const bool raises = answer == Py_True;
    Py_XDECREF(answer);
    return raises;
}

/* signal.signal() removes our handler, and notebooks call it for each cell. A look costs as much as
 * a small kernel, so there is one in each tick of the coarse clock. A handler of the program's own
 * is left alone: it may not want the work to be cut short. */
static void chain_sigint(void)
{
    static struct timespec last_look;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec == last_look.tv_nsec && now.tv_sec == last_look.tv_sec)
        return;
    last_look = now;
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == on_sigint ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        (action.sa_flags & SA_SIGINFO) != 0 || !sigint_raises())
        return;
    python_action = action;
    action.sa_handler = on_sigint;
    sigaction(SIGINT, &action, NULL);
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
    if (!pthread_equal(pthread_self(), main_thread) || main_waits > 0 ||
        wanted.id == entered_claim.id)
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

/* The main thread may be waiting for this one, in Python, and keeps a core meanwhile. */
static bool make_room(void)
{
    static PyObject *function;
    claim_place_info home;
    if (entered_claim.id == 0 ||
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

static void end_main_wait(void)
{
    if (atomic_fetch_sub(&main_waits, 1) > 1 || !claim_interrupted())
        return;
    PyThreadState *state = PyEval_SaveThread();
    (void)claim_resume();
    PyEval_RestoreThread(state);
}

bool wait_for(claim_t claim, wait_fn *fn, void *arg)
{
    const bool on_main = pthread_equal(pthread_self(), main_thread);
    if (on_main) {
        chain_sigint();
        atomic_fetch_add(&main_waits, 1);
    }
    const bool is_other = !on_main && claim_current().id == 0;
    other_waits += is_other;
    /* A signal from before the count went up has not interrupted anything. */
    const bool may_start =
        on_main ? !PyErr_Occurred() && PyErr_CheckSignals() == 0 : !is_other || make_room();
    claim_status status = CLAIM_OK;
    if (may_start) {
        PyThreadState *state = PyEval_SaveThread();
        status = run_in(claim, fn, arg);
        PyEval_RestoreThread(state);
    }
    other_waits -= is_other;
    if (status != CLAIM_OK && PyErr_CheckSignals() == 0)
        raise_status(status, NULL);
    if (on_main)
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
