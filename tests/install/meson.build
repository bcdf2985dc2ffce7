if sanitized
  subdir_done()
endif

test(
  'exports',
  find_program('exports'),
  args: [meson.project_source_root() / 'include', libclaims, libclaims_static],
  suite: 'install',
)
# Alone, because installing first brings the whole build up to date.
test(
  'install',
  find_program('outside'),
  args: [meson.project_build_root(), get_option('prefix'), get_option('libdir'), get_option('bindir')],
  suite: 'install',
  is_parallel: false,
  timeout: 600,
)
