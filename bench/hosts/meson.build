if not mpi.found()
  subdir_done()
endif

executable(
  'hosts-claims',
  'hosts_claims.c',
  c_args: strict,
  dependencies: [bench_support, claims_dep],
  link_depends: transport_plugins,
)
executable('hosts-mpi', 'hosts_mpi.c', c_args: strict, dependencies: [bench_support, mpi])
executable(
  'checkpoint-claims',
  'checkpoint_claims.c',
  c_args: strict,
  dependencies: [bench_support, claims_dep],
  link_depends: transport_plugins,
)
executable('checkpoint-mpi', 'checkpoint_mpi.c', c_args: strict, dependencies: [bench_support, mpi])
