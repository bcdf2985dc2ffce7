existing = {}
if openmp.found()
  with_openmp = [openmp, libm]
  existing += {
    'pi': executable('pi', 'pi.c', c_args: strict, dependencies: with_openmp),
    'malleable': executable('pi_malleable', 'pi_malleable.c', c_args: strict, dependencies: [claims_omp_dep, with_openmp]),
  }
endif
if openmp.found() and mpi.found()
  existing += {
    'ranks': executable('pi_ranks', 'pi_ranks.c', c_args: strict, dependencies: [claims_mpi_dep, claims_omp_dep, mpi, with_openmp]),
  }
endif
if fortran_ranks_dep.found()
  existing += {'fortran': executable('pi_ranks_fortran', 'pi_ranks.f90', dependencies: fortran_ranks_dep)}
endif
