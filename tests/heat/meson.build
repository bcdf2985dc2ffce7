test(
  'heat',
  executable('test-heat', 'plate.c', 'solver.c', dependencies: [heat_solver, test_support, criterion]),
  args: criterion_args,
  env: test_env,
  suite: 'unit',
  timeout: 300,
)

if is_variable('claims_heat')
  test(
    'heat-command',
    find_program('python3'),
    args: [files('command.py'), claims_heat],
    depends: claims_heat,
    env: test_env,
    suite: 'unit',
    timeout: 300,
  )
endif
