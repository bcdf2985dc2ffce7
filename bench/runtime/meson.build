task_driver = static_library(
  'task-driver',
  ['tasks.c', 'tasks_serial.c'],
  dependencies: bench_support,
)
foreach name, arguments : {'tasks-tbb': [], 'tasks-tbb-shared': ['-DSHARED_CONTEXT']}
  executable(
    name,
    'tasks_tbb.cpp',
    cpp_args: arguments,
    link_with: task_driver,
    dependencies: [bench_support, dependency('tbb', include_type: 'system')],
  )
endforeach

# libomp is at its best with clang's own calls, not behind its copy of libgomp's interface.
clang = find_program('clang')
foreach name, archives : {'tasks': [task_driver], 'team': []}
  source = name + '_openmp.c'
  executable(name + '-libgomp', source, link_with: archives, dependencies: [bench_support, openmp])
  custom_target(
    input: [source, archives, bench_support_library],
    output: name + '-libomp',
    depend_files: ['tasks.h', 'workloads.h'],
    command: [
      [clang, '-O2', '-fopenmp=libomp', '-I' + meson.current_source_dir() / '../support'],
      ['@INPUT@', '-lhwloc', '-o', '@OUTPUT@'],
    ],
  )
endforeach

executable('reinvade-bare', 'reinvade_bare.c', dependencies: bench_support)

with_claims = [bench_support, claims_dep]
executable('tasks-claims', 'tasks_claims.c', link_with: task_driver, dependencies: with_claims)
executable(
  'tasks-typed',
  'tasks_claims.c',
  c_args: '-DTYPED',
  link_with: task_driver,
  dependencies: with_claims,
)
executable('tasks-calls', 'tasks_calls.c', link_with: task_driver, dependencies: bench_support)
executable('bare-fib', 'bare_fib.c', dependencies: with_claims)
executable('team-claims', 'team_claims.c', dependencies: with_claims)
executable('reinvade-claims', 'reinvade_claims.c', dependencies: with_claims)
executable('calls', 'calls.c', dependencies: with_claims)
