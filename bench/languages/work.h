/* The sizes of the cases. in_fortran.f90 repeats them. */
#pragma once

enum { FIB_OF = 30, LOOP_LENGTH = 100, LOOPS = 200000, GRID = 512, SWEEPS = 400 };
