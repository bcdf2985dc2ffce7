who = executable('who', 'who.c', dependencies: claims_internal)
test(
  'run-forms',
  find_program('python3'),
  args: ['-B', files('forms.py'), claims_command, claimsd, holder, who],
  env: test_env,
  suite: 'unit',
  timeout: 120,
)
