if python_package.length() == 0
  subdir_done()
endif

bench_python = custom_target(
  output: 'python',
  input: configure_file(
    input: 'python.in',
    output: 'python.sh',
    configuration: {'source': meson.project_source_root(), 'build': meson.project_build_root()},
  ),
  command: ['install', '@INPUT@', '@OUTPUT@'],
  depends: [python_package, transport_plugins],
)
custom_target(
  output: 'standalone',
  input: 'standalone.py',
  command: [bench_python, 'conda', '-m', 'claims', 'build', '@INPUT@', '-o', '@OUTPUT@'],
  depends: python_package,
)
# With the options that the build of an executable has.
executable(
  'standalone-c',
  'standalone.c',
  c_args: ['-O3', cc.get_supported_arguments('-march=native')],
  dependencies: [bench_support, claims_dep],
)
