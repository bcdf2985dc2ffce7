# The solver needs nothing but Claims. It is optimised in every build, because its loops are
# written for the vectoriser.
heat_solver = declare_dependency(
  link_with: static_library(
    'heat-solver',
    'failure.c',
    'levels.c',
    'multigrid.c',
    'pass.c',
    'plate.c',
    'toolpath.c',
    c_args: [strict, '-fopenmp-simd'],
    include_directories: public_include,
    override_options: ['optimization=3'],
  ),
  include_directories: '.',
  dependencies: libm,
)

pango = dependency('pangocairo', version: '>=1.44', required: get_option('demos'), include_type: 'system')
fontconfig = dependency('fontconfig', required: get_option('demos'), include_type: 'system')
if not (pango.found() and fontconfig.found())
  subdir_done()
endif

claims_heat = executable(
  'claims-heat',
  'checkpoint.c',
  'lettering.c',
  'main.c',
  'options.c',
  'picture.c',
  'progress.c',
  c_args: strict,
  dependencies: [heat_solver, claims_dep, pango, fontconfig],
  install: true,
  install_rpath: program_rpath,
)
