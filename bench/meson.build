add_languages('cpp', native: false)
openmp = dependency('openmp', language: 'c')

bench_support_library = static_library(
  'bench-support',
  'support/bench.c',
  c_args: strict,
  dependencies: [hwloc, threads],
)
bench_support = declare_dependency(
  link_with: bench_support_library,
  include_directories: 'support',
  dependencies: [threads, libm],
)

# Built for every row, because the library starts or loads them.
alias_target('bench-base', claimsd, transport_plugins)

# Each folder builds the programs that its rows.py names.
subdir('runtime')
subdir('tasks')
subdir('policy')
subdir('integrate')
subdir('sharing')
subdir('arrays')
subdir('irregular')
subdir('heat')
subdir('hosts')
subdir('pfb')
subdir('tuning')
subdir('simulator')
subdir('interop')
subdir('queue')
subdir('opt')
subdir('languages')
subdir('python')
