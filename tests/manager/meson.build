manager_test = executable(
  'test-manager',
  'backlog.c',
  'bad_input.c',
  'child_masks.c',
  'command_link.c',
  'daemon.c',
  'elastic.c',
  'handover.c',
  'idle_holders.c',
  'loans.c',
  'namespaces.c',
  'on_demand.c',
  'private.c',
  'processes.c',
  'puppet.c',
  'recovery.c',
  'refusals.c',
  'resources.c',
  'sharing.c',
  'shell.c',
  'stage.c',
  'users.c',
  'waiting.c',
  dependencies: [test_support, criterion],
)
take_cores = executable('take-cores', 'take_cores.c', dependencies: claims_internal)
test(
  'manager',
  manager_test,
  args: criterion_args,
  depends: [claimsd, claims_command, take_cores],
  env: test_env,
  suite: 'unit',
  timeout: 300,
)

soak = executable('soak', 'daemon.c', 'soak.c', dependencies: test_support)
test('manager-soak', soak, depends: claimsd, env: test_env, suite: 'stress', timeout: 300)

systemd_analyze = find_program('systemd-analyze', required: false)
if systemd_analyze.found()
  test(
    'systemd-unit',
    find_program('check-unit'),
    args: [systemd_analyze.full_path(), claimsd_unit, claimsd],
    suite: 'unit',
    timeout: 60,
  )
endif
