"""Usage: blas.py LIBRARY. Multiplies matrices between pauses, and prints a digest of the results."""

import ctypes
import hashlib
import sys
import time

N, ROW_MAJOR, AS_IS = 160, 101, 111
blas = ctypes.CDLL(sys.argv[1])
a = (ctypes.c_double * N**2)(*(1 / (1 + i % 97) for i in range(N**2)))
c = (ctypes.c_double * N**2)()
one = ctypes.c_double(1)
for _ in range(3):
    blas.cblas_dgemm(ROW_MAJOR, AS_IS, AS_IS, N, N, N, one, a, N, a, N, one, c, N)
    time.sleep(0.05)
print(blas.openblas_get_parallel(), blas.openblas_get_num_threads(), hashlib.sha1(c).hexdigest())
