#include "module.h"

#include <string.h>

int parse_handle(PyObject *object, void *handle)
{
    const uint64_t id = PyLong_AsUnsignedLongLong(object);
    memcpy(handle, &id, sizeof id);
    return !PyErr_Occurred();
}

bool find_place(claim_t claim, long index, claim_place *out)
{
    const long count = claim_places(claim);
    *out = (claim_place){0};
    if (index >= -count && index < count)
        *out = claim_nth_place(claim, (unsigned)(index < 0 ? index + count : index));
    if (out->id != 0)
        return true;
    char cause[96];
    (void)snprintf(cause, sizeof cause, "there is no place %ld in a claim of %ld", index, count);
    if (count == 0)
        raise_status(CLAIM_INVALID, "the claim has retreated, or belongs to the parent process");
    else
        raise_status(CLAIM_NO_SUCH_PLACE, cause);
    return false;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "claims._core", .m_size = -1};
    PyMethodDef *const parts[] = {
        claim_functions, array_functions, call_functions, kernel_functions,
#ifdef WITH_PFB
        pfb_functions,
#endif
    };
    PyObject *module = wait_init() ? PyModule_Create(&definition) : NULL;
    for (size_t i = 0; module != NULL && i < sizeof parts / sizeof(PyMethodDef *); i++)
        if (PyModule_AddFunctions(module, parts[i]) != 0)
            Py_CLEAR(module);
    return module;
}
