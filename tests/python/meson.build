python_is_tested = python_package.length() > 0 and run_command(
  python_target,
  '-c',
  'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))',
  ['cloudpickle', 'joblib', 'numba', 'numpy', 'pytest', 'threadpoolctl', 'xarray'],
  check: false,
).returncode() == 0
if not python_is_tested
  message('The Python package is not tested: it needs the packages that scripts/setup.sh names')
  subdir_done()
endif

test(
  'python',
  python_target,
  args: ['-B', '-m', 'pytest', '-m', 'not slow', meson.current_source_dir()],
  env: {
    'PYTHONPATH': meson.project_build_root() / 'python',
    'TEST_DATA_DIR': get_option('data_dir'),
    'TEST_MPI': mpi.found() ? '1' : '0',
  },
  depends: [python_package, claimsd, transport_plugins],
  suite: 'python',
  timeout: 300,
)
