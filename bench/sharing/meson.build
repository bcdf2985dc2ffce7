executable('handover-bare', 'handover_bare.c', dependencies: bench_support)
executable('handover-claims', 'handover_claims.c', dependencies: [bench_support, claims_dep])
executable('corun', 'corun.c', dependencies: bench_support)
executable('crowd', 'crowd.c', dependencies: [bench_support, claims_dep])

kernels = declare_dependency(
  link_with: static_library('kernels', 'kernels.c', dependencies: bench_support),
  dependencies: bench_support,
)
executable('kernels-claims', 'kernels_claims.c', dependencies: [kernels, claims_dep])
executable('kernels-openmp', 'kernels_openmp.c', dependencies: [kernels, openmp])
executable(
  'kernels-serial',
  'kernels_openmp.c',
  c_args: '-Wno-unknown-pragmas',
  dependencies: kernels,
)

shared_module(
  'on-openmp',
  'on_openmp.c',
  c_args: '-Wno-unused-parameter',
  dependencies: [bench_support, claims_dep, openmp],
)
