library_dependencies = [threads, cc.find_library('dl', required: false), libm, hwloc, numa]

# With its private symbols, for claimsd, the claims command and the tests.
internal_library = static_library(
  'claims-internal',
  library_sources,
  c_args: strict,
  include_directories: private_include,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
claims_internal = declare_dependency(
  link_with: internal_library,
  include_directories: private_include,
  dependencies: library_dependencies,
)

# nodelete: worker threads outlive a dlclose().
libclaims = shared_library(
  'claims',
  link_whole: internal_library,
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  dependencies: library_dependencies,
  version: meson.project_version(),
  install: true,
)
claims_dep = declare_dependency(link_with: libclaims, include_directories: public_include)
