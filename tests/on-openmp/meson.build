# A benchmark runs the demos on OpenMP by preloading a stand-in for Claims. Linked with that alone,
# they fail to build as soon as they make a call that it lacks.
if not openmp.found()
  subdir_done()
endif

stand_in = static_library(
  'stand-in',
  meson.project_source_root() / 'bench/sharing/on_openmp.c',
  c_args: '-Wno-unused-parameter',
  include_directories: public_include,
  dependencies: openmp,
  build_by_default: false,
)

# These calls need no runtime, so the benchmark leaves them to the real library.
not_replaced = []
foreach call : ['create', 'descriptor', 'commit', 'close']
  not_replaced += '-Wl,--defsym=claim_file_@0@=main'.format(call)
endforeach

demos = {}
if is_variable('claims_heat')
  demos += {'heat': [claims_heat, [heat_solver, pango, fontconfig]]}
endif
if is_variable('claims_integrate')
  demos += {'integrate': [claims_integrate, quadrature]}
endif
foreach name, demo : demos
  executable(
    name + '-on-openmp',
    objects: demo[0].extract_all_objects(recursive: false),
    link_whole: stand_in,
    link_args: not_replaced,
    dependencies: [demo[1], openmp],
  )
endforeach
