timeline = declare_dependency(
  link_with: static_library(
    'timeline',
    ['text.c', 'timeline.c', 'timeline_svg.c', 'timeline_text.c'],
    c_args: strict,
    dependencies: claims_internal,
  ),
)

claims_command = executable(
  'claims',
  ['main.c', 'explain.c', 'record.c', 'report.c', 'status.c', 'survey.c', 'top.c'],
  c_args: [strict, '-DCLAIMS_VERSION="@0@"'.format(meson.project_version())],
  dependencies: [
    timeline,
    claims_internal,
    dependency('jansson', version: '>=2.13', include_type: 'system'),
    dependency('ncursesw', include_type: 'system'),
  ],
  install: true,
)
