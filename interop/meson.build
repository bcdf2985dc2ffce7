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
)

# For the examples and the tests.
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
has_fortran = add_languages('fortran', native: false, required: get_option('fortran'))
