loop_driver = static_library('loop-driver', 'loops.c', dependencies: bench_support)
cholesky_step = static_library('cholesky-step', 'cholesky_step.c')

foreach partitioner : ['auto', 'static']
  executable(
    'loops-tbb-' + partitioner,
    'loops_tbb.cpp',
    cpp_args: '-DPARTITIONER=@0@_partitioner'.format(partitioner),
    link_with: loop_driver,
    dependencies: [bench_support, dependency('tbb', include_type: 'system')],
  )
endforeach

foreach name, parts : {
  'loops': ['loops_claims.c', 'loops_openmp.c', [loop_driver]],
  'search': ['search.c', 'search.c', []],
  'cholesky': ['cholesky.c', 'cholesky.c', [cholesky_step]],
}
  executable(name + '-claims', parts[0], link_with: parts[2], dependencies: with_claims)
  executable(name + '-libgomp', parts[1], link_with: parts[2], dependencies: [bench_support, openmp])
  custom_target(
    input: [parts[1], parts[2], bench_support_library],
    output: name + '-libomp',
    depend_files: ['../../examples/tree.h', '../../examples/tiles.h', 'whole_runs.h'],
    command: [
      [clang, '-O2', '-fopenmp=libomp', '-I' + meson.current_source_dir() / '../support'],
      ['@INPUT@', '-lhwloc', '-lm', '-o', '@OUTPUT@'],
    ],
  )
endforeach

executable('at-busy', 'at_busy.c', dependencies: with_claims)
