readme_program = custom_target(
  'readme.c',
  input: '../../README.md',
  output: 'readme.c',
  command: ['sed', '-n', '/^```c$/,/^```$/{/^```/!p}', '@INPUT@'],
  capture: true,
)
test(
  'readme',
  find_program('check-readme'),
  args: executable('readme', readme_program, c_args: '-Wno-unused-parameter', dependencies: claims_dep),
  env: test_env,
  suite: 'examples',
)

foreach name, programs : {
  'invade': [claim_examples['invade']],
  'two-tasks': [claim_examples['two_tasks']],
  'cg': [claim_examples['cg_fixed'], claim_examples['cg_malleable']],
  'cg-lines': [],
}
  test(name, find_program('examples.py'), args: [name, programs], env: test_env, suite: 'examples')
endforeach
