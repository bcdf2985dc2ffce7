# Only this command uses them, so they are not in the library.
tree_sources = files(
  '../../../os-shim/tree/cut_call.c',
  '../../../os-shim/tree/masks.c',
  '../../../os-shim/tree/pause.c',
  '../../../os-shim/tree/traits.c',
  '../../../os-shim/tree/tree.c',
)
run_sources = tree_sources + files(
  'attempt.c',
  'child.c',
  'confine.c',
  'host_list.c',
  'host_watch.c',
  'lending.c',
  'monitor.c',
  'mpirun.c',
  'restart.c',
  'run.c',
  'supervise.c',
  'team.c',
  'terminal.c',
  'time_limit.c',
  'witness.c',
  'words.c',
)
