array_fixture = files('fixture.c', 'model.c', 'specs.c')
suites += {
  'layout': files('specs.c', 'test_layout.c', 'test_strided.c'),
  'arrays': array_fixture + files(
    'test_arrays.c',
    'test_checkpoint.c',
    'test_collectives.c',
    'test_deadlocks.c',
    'test_halos.c',
    'test_holds.c',
    'test_hosts.c',
    'test_interface.c',
    'test_irregular.c',
    'test_irregular_random.c',
    'test_moves.c',
    'test_ownership.c',
    'test_random.c',
    'test_sums.c',
  ),
}
stress_programs += {'arrays': files('stress_arrays.c')}

wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'mmap64', 'mprotect', 'mremap', 'syscall']
  wrapped += '-Wl,--wrap=' + name
endforeach
test(
  'array-memory',
  executable(
    'test-array-memory',
    files('fixture.c', 'test_memory.c'),
    link_args: wrapped,
    dependencies: [test_support, criterion],
  ),
  args: criterion_args,
  env: test_env,
  suite: 'unit',
  timeout: 300,
)

foreach name, program : irregular_examples
  test(
    'example-' + name,
    find_program('irregular_examples.py'),
    args: [name, program, mpi.found() and not sanitized ? 'ranks' : []],
    env: test_env,
    suite: 'examples',
    timeout: 120,
  )
endforeach
