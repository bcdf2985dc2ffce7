test(
  'timeline',
  executable('test-timeline', 'timeline.c', dependencies: [timeline, test_support, criterion]),
  args: criterion_args,
  env: test_env,
  suite: 'unit',
)

holder = executable('holder', 'holder.c', dependencies: claims_internal)
test(
  'command',
  find_program('python3'),
  args: [
    files('command.py'),
    claims_command,
    claimsd,
    holder,
  ],
  env: test_env,
  suite: 'unit',
  timeout: 120,
)
