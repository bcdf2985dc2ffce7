muparser = dependency('muparser', required: get_option('demos'), include_type: 'system')
mpfr = dependency('mpfr', required: get_option('demos'), include_type: 'system')
has_integrate = muparser.found() and mpfr.found()
if not has_integrate
  subdir_done()
endif

# The tests and the benchmark call it too, each with its own form of the library.
quadrature = declare_dependency(
  link_with: static_library(
    'quadrature',
    [
      'approach.c',
      'bounds.c',
      'formula.c',
      'functions.c',
      'grammar.c',
      'integrate.c',
      'kronrod.c',
      'mesh.c',
      'precise.c',
      'scaled.c',
      'spelling.c',
      'terms.c',
      'workers.c',
    ],
    c_args: [strict, '-fno-math-errno'],
    include_directories: public_include,
    dependencies: [muparser, mpfr],
  ),
  include_directories: '.',
  dependencies: [libm, threads, mpfr],
)

claims_integrate = executable(
  'claims-integrate',
  'main.c',
  c_args: strict,
  dependencies: [quadrature, claims_dep],
  install: true,
  install_rpath: program_rpath,
)
