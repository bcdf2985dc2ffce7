python = find_program('python3')
unit = {'env': test_env, 'suite': ['unit', 'interop'], 'timeout': 120, 'depends': [claimsd]}

clang = find_program('clang', required: false)
clang_openmp = [clang, '-O1', '-D_GNU_SOURCE', '-fopenmp=libomp']
has_libomp = (
  not sanitized
  and clang.found()
  and run_command(clang_openmp, '-fsyntax-only', '-include', 'omp.h', '-xc', '/dev/null', check: false).returncode() == 0
)

if not openmp.found()
  subdir_done()
endif

follow = []
foreach name, sources : {'follow': ['follow.c'], 'follow-thread-data': ['follow.c', 'thread_data.c']}
  follow += executable(name, sources, dependencies: [claims_omp_dep, openmp])
  if has_libomp
    follow += custom_target(
      input: [sources, libclaims_omp, libclaims],
      output: name + '-clang',
      command: [
        [clang_openmp, '@INPUT@', '-o', '@OUTPUT@', '-I' + meson.project_source_root() / 'include'],
        '-Wl,-rpath,$ORIGIN/../../interop:$ORIGIN/../../lib',
      ],
    )
  endif
endforeach
test('openmp', python, args: [files('follow.py'), follow], kwargs: unit)

plugin_programs = [
  executable('plugin-host', 'plugin_host.c', dependencies: libdl),
  shared_module('plugin-gcc', 'plugin.c', dependencies: openmp),
]
if has_libomp
  plugin_programs += custom_target(
    input: 'plugin.c',
    output: 'libplugin-clang.so',
    command: [clang_openmp, '-shared', '-fPIC', '@INPUT@', '-o', '@OUTPUT@'],
  )
endif
wrappers = [files('wrappers.py'), meson.project_build_root()]
preloaded = [claims_command, libclaims_lend, libclaims_omp]
test(
  'wrappers-openmp',
  python,
  args: [wrappers, '', 'OpenMP'],
  kwargs: unit + {'depends': [preloaded, plugin_programs, follow]},
)

pi = 'pi = 3.141593'
examples = {
  'pi': [pi + ', with teams of 1', claims_command, 'run', '--cores', '1', existing['pi']],
  'pi-malleable': [pi + ', with teams of 4', existing['malleable']],
}

mpirun = find_program('mpirun', required: false)
if mpi.found() and mpirun.found()
  ranks = find_program('ranks')
  launcher = [claims_command, mpirun.full_path()]
  lenders = {'c': executable('lend', 'lend.c', dependencies: [claims_mpi_dep, claims_omp_dep, openmp, mpi])}
  examples += {'pi-ranks': [pi, ranks.full_path(), launcher, existing['ranks']]}
  rank_programs = [libclaims_mpi, shared_module('like-openblas', 'like_openblas.c', dependencies: openmp)]
  rank_programs += shared_module('thread-data', 'thread_data.c')
  foreach name : ['unmodified', 'threadprivate', 'lone_teams', 'slots']
    rank_programs += executable(name, name + '.c', dependencies: [openmp, mpi, libdl])
    if has_libomp and name != 'lone_teams'
      rank_programs += custom_target(
        input: name + '.c',
        output: name + '-clang',
        command: [mpicc_with_clang, '-D_GNU_SOURCE', '@INPUT@', '-ldl', '-o', '@OUTPUT@'],
      )
    endif
  endforeach
  if fortran_ranks_dep.found()
    foreach binding : ['77', '90', '08']
      rank_programs += executable(
        'unmodified-f' + binding,
        'unmodified.F90',
        fortran_args: ['-DBINDING=@0@'.format(binding.to_int()), '-w'],
        dependencies: [fortran_mpi, dependency('openmp', language: 'fortran')],
      )
    endforeach
    rank_programs += [
      executable('fortran-host', 'fortran_host.c', dependencies: [claims_mpi_dep, mpi, libdl]),
      shared_module('fortran-kernel', 'fortran_kernel.F90', fortran_args: '-w', dependencies: [claims_mpi_dep, fortran_mpi]),
    ]
    foreach name, flags : {'f90': [], 'f08': ['-DF08']}
      lenders += {name: executable('lend-' + name, 'lend.F90', fortran_args: flags, dependencies: fortran_ranks_dep)}
    endforeach
    examples += {'pi-fortran': [pi, ranks.full_path(), launcher, existing['fortran']]}
  endif
  foreach name : ['MPI', 'Lend']
    test(
      'wrappers-' + name.to_lower(),
      python,
      args: [wrappers, mpirun.full_path(), name],
      kwargs: unit + {'depends': [preloaded, rank_programs]},
    )
  endforeach
  foreach name, program : lenders
    test('lend-' + name, ranks, args: [launcher, program], kwargs: unit)
  endforeach
endif

foreach name, args : examples
  test(name, python, args: [files('examples.py'), args], kwargs: unit + {'suite': 'examples'})
endforeach
