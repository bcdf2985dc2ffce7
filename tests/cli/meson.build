test(
  'timeline',
  executable('test-timeline', 'timeline.c', dependencies: [timeline, test_support, criterion]),
  args: criterion_args,
  env: test_env,
  suite: 'unit',
)

test(
  'command',
  find_program('python3'),
  args: [
    files('command.py'),
    claims_command,
    claimsd,
    executable('holder', 'holder.c', dependencies: claims_internal),
  ],
  env: test_env,
  suite: 'unit',
  timeout: 120,
)
