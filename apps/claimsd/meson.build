libevent = dependency('libevent_core', version: '>=2.1', include_type: 'system')

claimsd = executable(
  'claimsd',
  'main.c',
  'service.c',
  server_sources,
  c_args: strict + ['-DVERSION="@0@"'.format(meson.project_version())],
  dependencies: [claims_internal, libevent],
  install: true,
)

claimsd_unit = configure_file(
  input: 'claimsd.service.in',
  output: 'claimsd.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib' / 'systemd' / 'system',
)
