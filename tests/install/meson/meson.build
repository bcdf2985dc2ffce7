# from-source copies this, and adds user.c and subprojects/claims.wrap.
project('user', 'c')
executable(
  'user',
  'user.c',
  dependencies: dependency('claims', version: '>=0.2'),
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
