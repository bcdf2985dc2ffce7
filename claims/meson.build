library_sources += files(
  'change.c',
  'claim.c',
  'infect.c',
  'inspect.c',
  'listener.c',
  'local.c',
  'resize.c',
)
