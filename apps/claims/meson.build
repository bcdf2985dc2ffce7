timeline = declare_dependency(
  link_with: static_library(
    'timeline',
    ['svg.c', 'text.c', 'timeline.c', 'timeline_svg.c', 'timeline_text.c'],
    c_args: strict,
    dependencies: claims_internal,
  ),
)

claims_command = executable(
  'claims',
  [
    'main.c',
    'explain.c',
    'profile.c',
    'profile_svg.c',
    'record.c',
    'report.c',
    'run.c',
    'run_elastic.c',
    'run_hosts.c',
    'status.c',
    'survey.c',
    'top.c',
  ],
  c_args: [
    strict,
    '-DCLAIMS_VERSION="@0@"'.format(meson.project_version()),
    '-DINSTALLED_PRELOAD_FOLDER="@0@"'.format(program_rpath.replace('$ORIGIN', '.') / 'claims'),
  ],
  link_with: elastic_common,
  dependencies: [
    timeline,
    claims_internal,
    dependency('jansson', version: '>=2.13', include_type: 'system'),
    dependency('ncursesw', include_type: 'system'),
  ],
  install: true,
)
