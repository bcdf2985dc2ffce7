observed = executable('observed', 'observed.c', dependencies: claims_dep)
test(
  'observe',
  find_program('observe.py'),
  args: [observed, mpi.found() ? '--ranks' : []],
  depends: transport_plugins,
  suite: 'unit',
  timeout: 120,
)
