timeline = declare_dependency(
  link_with: static_library(
    'timeline',
    ['svg.c', 'text.c', 'timeline.c', 'timeline_svg.c', 'timeline_text.c'],
    c_args: strict,
    dependencies: claims_internal,
  ),
)

subdir('run')

claims_command_dependencies = [
  timeline,
  claims_internal,
  dependency('jansson', version: '>=2.13', include_type: 'system'),
  dependency('ncursesw', include_type: 'system'),
]
claims_command = executable(
  'claims',
  [
    'main.c',
    'dump.c',
    'dump_text.c',
    'explain.c',
    'profile.c',
    'profile_svg.c',
    'record.c',
    'report.c',
    'revoke.c',
    run_sources,
    'status.c',
    'survey.c',
    'svg_file.c',
    'top.c',
  ],
  c_args: [
    strict,
    '-DCLAIMS_VERSION="@0@"'.format(meson.project_version()),
    '-DLIBDIR_FROM_BINDIR="@0@"'.format(program_rpath.replace('$ORIGIN/', '')),
  ],
  dependencies: claims_command_dependencies,
  install: true,
)
