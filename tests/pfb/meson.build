if get_option('demos').disabled()
  subdir_done()
endif

pfb_launcher = meson.project_source_root() / 'tests/hosts/launcher.py'
pfb_mpirun = find_program('mpirun', required: false)
through_array = executable(
  'pfb-through-array',
  'through_array.c',
  include_directories: '../../apps/pfb',
  link_with: libclaims_pfb,
  dependencies: claims_dep,
)
test(
  'pfb',
  executable(
    'test-pfb',
    ['command.c', 'files.c', 'fixture.c', 'grids.c', 'kernels.c', 'numbers.c', 'pipelines.c', 'readers.c', 'reference.c'],
    c_args: [
      '-DPROGRAM="@0@"'.format(claims_pfb.full_path()),
      '-DTHROUGH_ARRAY="@0@"'.format(through_array.full_path()),
      '-DSANITIZED=@0@'.format(sanitized.to_int()),
      '-DMPIRUN="@0@"'.format(mpi.found() and pfb_mpirun.found() ? pfb_launcher : ''),
    ],
    dependencies: [pfb, test_support, criterion],
  ),
  args: criterion_args,
  depends: [claims_pfb, through_array, transport_plugins],
  env: test_env,
  suite: 'unit',
  timeout: 300,
)
