project(
  'claims',
  'c',
  version: '0.3.0',
  license: 'BSD-3-Clause',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
# No contraction: results must not depend on which loop the compiler happened to fuse.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', language: 'c')
strict = cc.get_supported_arguments(
  '-Wpedantic',
  '-Wconversion',
  '-Wno-enum-float-conversion', # enums are how C names integer constants
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
)

threads = dependency('threads')
libm = cc.find_library('m')
hwloc = dependency('hwloc', version: '>=2.4', include_type: 'system')
# Meson's own search knows only Open MPI.
mpi_package = get_option('mpi_package')
if mpi_package == ''
  mpi = dependency('mpi', language: 'c', required: false, include_type: 'system')
  mpi_package = mpi.found() and not get_option('mpi').disabled() ? '' : 'mpich'
endif
if mpi_package != ''
  mpi = dependency(mpi_package, required: get_option('mpi'), include_type: 'system')
endif

public_include = include_directories('include')
private_include = include_directories('.', 'include')

# Each folder uses only those before it.
library_sources = []
subdir('base')
subdir('constraints')
subdir('os-shim')
subdir('manager')
subdir('net')
subdir('runtime')
subdir('claims')
subdir('tuning')
subdir('dist')
subdir('lib')
subdir('interop')

subdir('apps/claimsd')
subdir('apps/claims')
subdir('apps/heat')
subdir('apps/integrate')
subdir('apps/pfb')
subdir('apps/opt')

commands = {'claims': claims_command, 'claimsd': claimsd}
foreach name : ['heat', 'integrate', 'pfb', 'opt']
  if is_variable('claims_' + name)
    commands += {'claims-' + name: get_variable('claims_' + name)}
  endif
endforeach
subdir('man')
subdir('completion')

# For the tests and benchmarks; pip installs the package. An interpreter cannot load sanitized code.
python_package = []
python_target = import('python').find_installation(
  find_program('/usr/bin/python3', 'python3').full_path(),
  required: get_option('python').disable_auto_if(sanitized or meson.is_subproject()),
)
if python_target.found() and python_target.language_version().version_compare('>=3.11')
  python_headers = python_target.dependency(required: get_option('python'), include_type: 'system')
  if python_headers.found() and cc.has_header('Python.h', dependencies: python_headers)
    is_wheel = false
    claims_pfb_dep = dependency('', required: false)
    if is_variable('libclaims_pfb')
      claims_pfb_dep = declare_dependency(link_with: libclaims_pfb, include_directories: 'apps/pfb')
    endif
    subdir('python/claims')
  endif
endif

# A project that has this one as a subproject gets the rest only if it asks for the tests.
if meson.is_subproject() and not get_option('tests').enabled()
  subdir_done()
endif
subdir('examples')
subdir('tests')
if get_option('bench')
  subdir('bench')
endif
