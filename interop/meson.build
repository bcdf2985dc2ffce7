# These find OpenMP when they run, so they build without it.
fork_library = static_library(
  'claims-fork',
  'openmp/fork.c',
  'openmp/runtime.c',
  c_args: strict,
  include_directories: private_include,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
libdl = cc.find_library('dl', required: false)

libclaims_omp = shared_library(
  'claims-omp',
  'openmp/follow.c',
  c_args: strict,
  include_directories: private_include,
  link_whole: fork_library,
  link_args: '-Wl,-z,nodelete',
  dependencies: [claims_dep, libdl],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
claims_omp_dep = declare_dependency(link_with: libclaims_omp, dependencies: claims_dep)
meson.override_dependency('claims-omp', claims_omp_dep)
pkgconfig.generate(
  name: 'claims-omp',
  description: 'OpenMP regions that follow a claim',
  libraries: ['-L${libdir}', '-lclaims-omp'],
  requires: 'claims',
  variables: 'fortran_module=${includedir}/claims/claims.f90',
)

if mpi.found()
  libclaims_mpi = shared_library(
    'claims-mpi',
    'mpi/await.c',
    'mpi/calls.c',
    'mpi/fortran.c',
    c_args: strict,
    include_directories: private_include,
    dependencies: [claims_dep, mpi],
    gnu_symbol_visibility: 'hidden',
    version: meson.project_version(),
    install: true,
    install_rpath: '$ORIGIN',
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

# For the examples and the tests.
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
