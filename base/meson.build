library_sources += files(
  'element.c',
  'error.c',
  'handle.c',
  'interrupt.c',
  'lock.c',
  'recycle.c',
  'sized.c',
  'spin.c',
  'version.c',
)
