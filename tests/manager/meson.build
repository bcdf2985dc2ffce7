suites += {
  'manager': files(
    'bad_input.c',
    'daemon.c',
    'elastic.c',
    'on_demand.c',
    'private.c',
    'processes.c',
    'puppet.c',
    'recovery.c',
    'stage.c',
    'users.c',
    'waiting.c',
  ),
}
stress_programs += {'manager-soak': files('daemon.c', 'soak.c')}

executable('take-cores', 'take_cores.c', dependencies: claims_internal)
