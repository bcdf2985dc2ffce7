run_sources = files(
  'child.c',
  'confine.c',
  'hosts.c',
  'monitor.c',
  'path_search.c',
  'run.c',
  'supervise.c',
  'team.c',
  'time_limit.c',
  'witness.c',
  # Only this command uses them, so they are not in the library.
  '../../../os-shim/tree/masks.c',
  '../../../os-shim/tree/pause.c',
  '../../../os-shim/tree/traits.c',
  '../../../os-shim/tree/tree.c',
)
