suites += {'timeline': [files('timeline.c'), timeline_sources]}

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
