executable('timed', 'timed.c', dependencies: bench_support)
executable('regions', 'regions.c', dependencies: [bench_support, openmp])
if mpi.found()
  foreach name, source : {'steps': 'steps.c', 'core-pass': 'core_pass.c'}
    executable(name + '-libgomp', source, dependencies: [bench_support, openmp, mpi])
    custom_target(
      input: [source, bench_support_library],
      output: name + '-libomp',
      command: [mpicc_with_clang, '-I@CURRENT_SOURCE_DIR@/../support', '@INPUT@', '-lhwloc', '-lm', '-o', '@OUTPUT@'],
      depend_files: 'work.h',
    )
  endforeach
  executable('imbalance-mpi', 'imbalance.c', dependencies: [bench_support, openmp, mpi])
  executable(
    'imbalance-claims',
    'imbalance.c',
    c_args: '-DWITH_CLAIMS',
    dependencies: [claims_mpi_dep, claims_omp_dep, bench_support, openmp, mpi],
  )
endif
