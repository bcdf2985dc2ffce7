# These find OpenMP and MPI when they run, so they build without them and serve any version.
libdl = cc.find_library('dl', required: false)
wrapper = {
  'c_args': [strict, '-fexceptions', '-ftls-model=initial-exec'],
  'include_directories': private_include,
  'gnu_symbol_visibility': 'hidden',
}
installed_wrapper = wrapper + {
  'link_args': '-Wl,-z,nodelete',
  'install': true,
  'install_rpath': '$ORIGIN',
}
wrapper_support = static_library('wrapper-support', 'loader.c', '../os-shim/sleep.c', kwargs: wrapper)
openmp_wrappers = static_library(
  'openmp-wrappers',
  ['openmp/fork.c', 'openmp/runtime.c', 'openmp/size.c'],
  kwargs: wrapper,
)
mpi_wrappers = static_library('mpi-wrappers', ['mpi/calls.c', 'mpi/forward.c', 'mpi/progress.c'], kwargs: wrapper)

# What `claims run --lend` preloads. It needs only the C library, since every process of the job gets it.
libclaims_lend = shared_library(
  'claims-lend',
  ['lend/bodies.c', 'lend/borrow.c', 'lend/guests.c', 'lend/idle_threads.c', 'lend/lend.c', 'lend/rank.c', 'lend/teams.c'],
  link_whole: [openmp_wrappers, mpi_wrappers, wrapper_support],
  dependencies: [libdl, threads],
  kwargs: installed_wrapper,
)

libclaims_omp = shared_library(
  'claims-omp',
  'claimed/regions.c',
  link_whole: [openmp_wrappers, wrapper_support],
  dependencies: [claims_dep, libdl],
  version: meson.project_version(),
  kwargs: installed_wrapper,
)
claims_omp_dep = declare_dependency(link_with: libclaims_omp, dependencies: claims_dep)
meson.override_dependency('claims-omp', claims_omp_dep)
pkgconfig.generate(
  name: 'claims-omp',
  description: 'OpenMP regions that follow a claim',
  # Behind OpenMP's library, --as-needed would drop this one, and with it the warning about that.
  libraries: ['-L${libdir}', '-Wl,--push-state,--no-as-needed,${libdir}/libclaims-omp.so,--pop-state', '-lclaims-omp'],
  requires: 'claims',
  variables: 'fortran_module=${includedir}/claims/claims.f90',
)

if mpi.found()
  libclaims_mpi = shared_library(
    'claims-mpi',
    'claimed/waits.c',
    link_whole: [mpi_wrappers, wrapper_support],
    dependencies: [claims_dep, libdl, threads],
    version: meson.project_version(),
    kwargs: installed_wrapper,
  )
  claims_mpi_dep = declare_dependency(link_with: libclaims_mpi, dependencies: claims_dep)
  meson.override_dependency('claims-mpi', claims_mpi_dep)
  pkgconfig.generate(
    name: 'claims-mpi',
    description: 'MPI ranks that lend their cores while they wait',
    libraries: ['-L${libdir}', '-lclaims-mpi'],
    requires: 'claims',
  )
endif

# For the examples, the tests and the benchmarks.
mpicc_with_clang = ['env', 'OMPI_CC=clang', 'MPICH_CC=clang', 'mpicc', '-O2', '-fopenmp=libomp']
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
fortran_ranks_dep = dependency('', required: false)
if openmp.found() and mpi.found() and add_languages('fortran', native: false, required: get_option('fortran'))
  # Debian's pkg-config file leaves out the folder of the modules.
  fortran_mpi = dependency('mpi', language: 'fortran', method: 'config-tool', required: get_option('fortran'))
  if fortran_mpi.found()
    fortran_ranks_dep = declare_dependency(
      sources: files('../include/claims/claims.f90'),
      dependencies: [claims_mpi_dep, claims_omp_dep, fortran_mpi, dependency('openmp', language: 'fortran')],
    )
  endif
endif
