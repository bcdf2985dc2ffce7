library_dependencies = [threads, cc.find_library('dl', required: false), libm, hwloc]

# With its private symbols, for claimsd, the claims command and the tests.
internal_library = static_library(
  'claims-internal',
  library_sources,
  # With no tables to unwind by, a C++ exception that reaches the library ends the program where it
  # was thrown. Debuggers and profilers find the same tables in the debugging information.
  c_args: [strict, '-fno-asynchronous-unwind-tables', '-fno-unwind-tables'],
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

sanitized = get_option('b_sanitize') != 'none'

# nodelete: worker threads outlive a dlclose(). initfirst: see the job's mask before libgomp narrows
# it; a sanitizer's run-time must start first, though.
libclaims = shared_library(
  'claims',
  link_whole: internal_library,
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions', sanitized ? [] : '-Wl,-z,initfirst'],
  dependencies: library_dependencies,
  version: meson.project_version(),
  install: true,
)
claims_dep = declare_dependency(link_with: libclaims, include_directories: public_include)
meson.override_dependency('claims', claims_dep)

# Loaded only under an MPI launcher.
transport_plugins = []
if mpi.found()
  transport_plugins += shared_module(
    'claims-transport-mpi',
    transport_source,
    name_prefix: '',
    c_args: strict,
    include_directories: private_include,
    dependencies: [mpi, threads],
    gnu_symbol_visibility: 'hidden',
    install: true,
  )
endif

libclaims_static = custom_target(
  'libclaims.a',
  input: internal_library,
  output: 'libclaims.a',
  command: [
    find_program('seal-archive'),
    '@INPUT@',
    '@OUTPUT@',
    find_program('objcopy'),
    find_program('ar'),
    cc.cmd_array(),
    get_option('b_lto') ? cc.get_supported_link_arguments('-flinker-output=nolto-rel') : [],
  ],
  install: true,
  install_dir: get_option('libdir'),
)

install_subdir('../include', install_dir: get_option('includedir'), strip_directory: true)

# Installed programs find the library from wherever their prefix is moved to.
program_rpath = '$ORIGIN'
foreach level : get_option('bindir').split('/')
  program_rpath = program_rpath / '..'
endforeach
program_rpath = program_rpath / get_option('libdir')

pkgconfig = import('pkgconfig')
description = 'Claim cores, grow and shrink while running, and share machines'
pkgconfig.generate(
  name: 'claims',
  description: description,
  libraries: [
    '-L${libdir}',
    '-lclaims',
    get_option('prefix') == '/usr' ? [] : '-Wl,-rpath,${libdir}',
  ],
  libraries_private: library_dependencies,
  variables: 'fortran_module=${includedir}/claims/claims.f90',
)
# Beside a shared library, -lclaims never picks the static one, so that has a second name. A path
# would not do: CMake takes it for an option, and puts it before the objects.
install_symlink('libclaims-static.a', pointing_to: 'libclaims.a', install_dir: get_option('libdir'))
pkgconfig.generate(
  name: 'claims-static',
  description: description,
  # nodelete: in a plug-in, the library's threads and their destructors outlive a dlclose().
  libraries: ['-L${libdir}', '-lclaims-static', '-Wl,-z,nodelete', library_dependencies],
)

cmake_folder = get_option('libdir') / 'cmake/Claims'
to_prefix = '.'
foreach level : cmake_folder.split('/')
  to_prefix = to_prefix / '..'
endforeach
foreach name : ['ClaimsConfig.cmake', 'ClaimsConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'TO_PREFIX': to_prefix,
      'INCLUDEDIR': get_option('includedir'),
    },
    install_dir: cmake_folder,
  )
endforeach
