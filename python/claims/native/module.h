/* The parts of claims._core. Its functions are described in _core.pyi. */
#pragma once

#include "wait.h"

extern PyMethodDef claim_functions[], array_functions[], call_functions[], kernel_functions[],
    pfb_functions[];

/* For "O&": a handle, which is a struct of one uint64_t. */
int parse_handle(PyObject *object, void *handle);

/* For "O&": the bytes of a struct array_ref. */
int parse_array_ref(PyObject *object, void *ref);

/* The place at an index of the claim, which counts from the end if it is negative. */
bool find_place(claim_t claim, long index, claim_place *out);
