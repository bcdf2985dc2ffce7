language_tests = []
if claims_cxx_dep.found()
  language_tests += executable('cxx', 'cxx.cpp', dependencies: claims_cxx_dep)
  spawn = executable('spawn', 'spawn.cpp', dependencies: claims_cxx_dep)
  test('cxx-spawn', spawn, env: test_env, suite: 'unit', timeout: 120)
  unwinding = executable('unwinding', 'unwinding.cpp', dependencies: claims_cxx_dep)
  test(
    'cxx-refusals',
    find_program('refusals.py'),
    args: [unwinding, meson.get_compiler('cpp').cmd_array()],
    env: test_env,
    suite: 'unit',
    timeout: 200,
  )
endif
if claims_fortran_dep.found()
  language_tests += executable('fortran', 'fortran.f90', dependencies: claims_fortran_dep)
endif
test(
  'languages',
  find_program('on_places.py'),
  args: ['--heat', heat_examples, '--tests', language_tests, mpi.found() ? '--ranks' : []],
  env: [
    'ASAN_OPTIONS=abort_on_error=1',
    'UBSAN_OPTIONS=halt_on_error=1:abort_on_error=1',
  ],
  depends: transport_plugins,
  suite: 'unit',
  timeout: 200,
)

# Only the program has the sanitizer, as when a user links the installed library.
if not sanitized and cc.has_multi_link_arguments('-fsanitize=address')
  overrun = executable(
    'overrun',
    'overrun.c',
    c_args: '-fsanitize=address',
    link_args: '-fsanitize=address',
    dependencies: claims_dep,
  )
  test('overrun', find_program('overrun.py'), args: overrun, suite: 'unit', timeout: 120)
endif

test('fortran-bindings', find_program('bindings.py'), suite: 'unit')

if not sanitized
  test(
    'races',
    find_program('races.py'),
    args: [files('races.c'), meson.project_source_root() / 'include', libclaims],
    suite: 'unit',
    timeout: 200,
  )
endif
