if not openmp.found()
  subdir_done()
endif

python = find_program('python3')
clang = find_program('clang', required: false)
has_libomp = (
  not sanitized
  and clang.found()
  and run_command(clang, '-fopenmp=libomp', '-E', '-include', 'omp.h', '-xc', '/dev/null', '-o', '/dev/null', check: false).returncode() == 0
)
clang_command = [clang, '-O1', '-D_GNU_SOURCE', '-fopenmp=libomp', '@INPUT@', '-o', '@OUTPUT@']

follow = [executable('follow', 'follow.c', dependencies: [claims_omp_dep, openmp])]
if has_libomp
  follow += custom_target(
    input: ['follow.c', libclaims_omp, libclaims],
    output: 'follow-clang',
    command: [
      clang_command,
      '-I' + meson.project_source_root() / 'include',
      '-Wl,-rpath,$ORIGIN/../../interop:$ORIGIN/../../lib',
    ],
  )
endif
test('openmp', python, args: [files('follow.py'), follow], env: test_env, suite: 'unit', timeout: 300)
