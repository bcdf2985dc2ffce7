observed = executable('observed', 'observed.c', dependencies: claims_dep)
test(
  'observe',
  find_program('observe.py'),
  args: [observed, mpi.found() ? '--ranks' : []],
  depends: transport_plugins,
  suite: 'unit',
  timeout: 120,
)

hanging = executable('hanging', 'hanging.c', dependencies: claims_dep)
test(
  'dump',
  find_program('dump.py'),
  args: [claims_command, hanging, mpi.found() ? '--ranks' : []],
  depends: transport_plugins,
  suite: 'unit',
  timeout: 120,
)
