# Not among the tests: `scripts/test --numa` builds this target, and boots a guest to run it.
if openmp.found() and is_variable('claims_heat')
  alias_target(
    'numa-guest',
    executable(
      'checks',
      ['check.c', 'commands.c', 'hotplug.c', 'kernel.c', 'limits.c', 'pages.c', 'program.c', 'workers.c'],
      dependencies: [claims_omp_dep, openmp],
      build_by_default: false,
    ),
    executable('regions', 'regions.c', dependencies: openmp, build_by_default: false),
    claimsd,
    claims_command,
    claims_heat,
  )
endif
