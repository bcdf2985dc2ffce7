criterion = dependency('criterion', required: get_option('tests'), include_type: 'system')
if not criterion.found()
  subdir_done()
endif

# Criterion lets leaks and undefined behaviour pass unless they abort.
test_env = environment({
  'ASAN_OPTIONS': 'abort_on_error=1',
  'UBSAN_OPTIONS': 'halt_on_error=1:abort_on_error=1:print_stacktrace=1',
  'TSAN_OPTIONS': 'halt_on_error=1',
  'TEST_DATA_DIR': get_option('data_dir'),
})

# Criterion's time-outs work only with one job, and it names skipped tests only when verbose.
criterion_args = ['-j1', '--verbose']

subdir('support')

# Each folder adds its Criterion programs to `suites`, as name: sources. Programs without
# Criterion, which does not run under ThreadSanitizer, go in `stress_programs`.
suites = {}
stress_programs = {}
foreach folder : [
  'constraints',
  'os-shim',
  'policy',
  'manager',
  'cli',
  'run',
  'runtime',
  'tuning',
  'dist',
  'views',
  'languages',
  'observe',
  'heat',
  'integrate',
  'on-openmp',
  'pfb',
  'opt',
  'fuzz',
  'interop',
  'faults',
  'hosts',
  'python',
  'docs',
  'install',
  'models',
  'numa',
]
  subdir(folder)
endforeach

foreach name, sources : suites
  program = executable('test-' + name, sources, dependencies: [test_support, criterion])
  test(name, program, args: criterion_args, env: test_env, suite: 'unit', timeout: 300)
endforeach

foreach name, sources : stress_programs
  program = executable('stress-' + name, sources, dependencies: test_support)
  test(name, program, env: test_env, suite: 'stress', timeout: 300)
endforeach
