if not is_variable('claims_opt')
  subdir_done()
endif

opt_dependencies = [bench_support, claims_dep, cc.find_library('blas')]
executable('opt-saxpy-by-hand', 'saxpy.c', c_args: '-DBY_HAND', dependencies: opt_dependencies)
foreach name : ['saxpy', 'gram']
  rewritten = custom_target(
    input: name + '.c',
    output: name + '_rewritten.c',
    command: [
      [find_program('rewrite'), claims_opt, '@INPUT@', '@OUTPUT@'],
      ['-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'bench/support'],
    ],
  )
  executable('opt-@0@-original'.format(name), name + '.c', dependencies: opt_dependencies)
  executable('opt-@0@-rewritten'.format(name), rewritten, dependencies: opt_dependencies)
endforeach
