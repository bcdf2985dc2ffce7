poisson = static_library('poisson', 'poisson.c', c_args: strict, dependencies: bench_support)

executable(
  'heat-claims',
  'heat_claims.c',
  c_args: strict,
  link_with: poisson,
  dependencies: [bench_support, heat_solver, claims_dep],
)

executable(
  'heat-hypre',
  'heat_hypre.c',
  c_args: strict,
  link_with: poisson,
  dependencies: [bench_support, hypre],
)
