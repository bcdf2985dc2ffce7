if get_option('demos').disabled()
  subdir_done()
endif

pfb_build = {
  'include_directories': public_include,
  'gnu_symbol_visibility': 'hidden',
  'pic': true,
}

# One source, and the set that the processor runs is chosen at run time.
instruction_sets = {'plain': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {'avx2': ['-mavx2'], 'avx512': ['-mavx512bw', '-mavx512dq']}
endif
pfb_kernels = []
foreach name, flags : instruction_sets
  pfb_kernels += static_library(
    'pfb-kernels-' + name,
    'library/execute/kernels.c',
    c_args: [strict, flags, '-DKERNELS=kernels_' + name],
    kwargs: pfb_build,
  ).extract_all_objects(recursive: false)
endforeach

# With its private symbols, for the command and the tests.
pfb_library = static_library(
  'pfb',
  [
    'library/base/fault.c',
    'library/base/number.c',
    'library/execute/evaluate.c',
    'library/execute/fold.c',
    'library/execute/plan.c',
    'library/execute/run.c',
    'library/execute/sinks.c',
    'library/execute/task.c',
    'library/execute/to_memory.c',
    'library/execute/workspace.c',
    'library/files/format.c',
    'library/files/layout.c',
    'library/files/transfer.c',
    'library/record/csv.c',
    'library/record/fields.c',
    'library/record/hydrology.c',
    'library/record/outputs.c',
    'library/record/series.c',
  ],
  objects: pfb_kernels,
  c_args: strict,
  kwargs: pfb_build,
)
pfb = declare_dependency(
  link_with: pfb_library,
  include_directories: '.',
  dependencies: [libm, threads],
)

libclaims_pfb = shared_library(
  'claims-pfb',
  link_whole: pfb_library,
  dependencies: [claims_dep, libm, threads],
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
install_headers('claims-pfb.h')
pkgconfig.generate(
  name: 'claims-pfb',
  description: 'Streaming pipelines over ParFlow\'s binary grids',
  libraries: ['-L${libdir}', '-lclaims-pfb'],
  requires: 'claims',
)

claims_pfb = executable(
  'claims-pfb',
  [
    'command/geometry.c',
    'command/inputs.c',
    'command/job.c',
    'command/keys.c',
    'command/main.c',
    'command/print.c',
    'command/record.c',
    'command/request.c',
    'command/runs.c',
    'command/values.c',
  ],
  c_args: strict,
  dependencies: [pfb, claims_dep],
  install: true,
  install_rpath: program_rpath,
)
