python = find_program('python3')
unit = {'env': test_env, 'suite': 'unit', 'timeout': 120, 'depends': [claimsd]}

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

follow = [executable('follow', 'follow.c', dependencies: [claims_omp_dep, openmp])]
if has_libomp
  follow += custom_target(
    input: ['follow.c', libclaims_omp, libclaims],
    output: 'follow-clang',
    command: [
      [clang_openmp, '@INPUT@', '-o', '@OUTPUT@', '-I' + meson.project_source_root() / 'include'],
      '-Wl,-rpath,$ORIGIN/../../interop:$ORIGIN/../../lib',
    ],
  )
endif
test('openmp', python, args: [files('follow.py'), follow], kwargs: unit)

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
  if fortran_ranks_dep.found()
    foreach name, flags : {'f90': [], 'f08': ['-DF08']}
      lenders += {name: executable('lend-' + name, 'lend.F90', fortran_args: flags, dependencies: fortran_ranks_dep)}
    endforeach
    examples += {'pi-fortran': [pi, ranks.full_path(), launcher, existing['fortran']]}
  endif
  foreach name, program : lenders
    test('lend-' + name, ranks, args: [launcher, program], kwargs: unit)
  endforeach
endif

foreach name, args : examples
  test(name, python, args: [files('examples.py'), args], kwargs: unit + {'suite': 'examples'})
endforeach
