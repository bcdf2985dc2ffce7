poisson = static_library('poisson', 'poisson.c', c_args: strict, dependencies: bench_support)

executable(
  'heat-claims',
  'heat_claims.c',
  c_args: strict,
  link_with: poisson,
  dependencies: [bench_support, heat_solver, claims_dep],
)

# hypre has no pkg-config file, and its headers expect their own folder on the path.
hypre = cc.find_library('HYPRE', required: false)
if hypre.found() and mpi.found()
  executable(
    'heat-hypre',
    'heat_hypre.c',
    c_args: [strict, '-isystem', '/usr/include/hypre'],
    link_with: poisson,
    dependencies: [bench_support, hypre, mpi],
  )
endif
