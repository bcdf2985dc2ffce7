executable('timed', 'timed.c', dependencies: bench_support)
executable('regions', 'regions.c', dependencies: [bench_support, openmp])
if mpi.found()
  executable('imbalance-mpi', 'imbalance.c', dependencies: [bench_support, openmp, mpi])
  executable(
    'imbalance-claims',
    'imbalance.c',
    c_args: '-DWITH_CLAIMS',
    dependencies: [claims_mpi_dep, claims_omp_dep, bench_support, openmp, mpi],
  )
endif
