library_sources += files(
  'element.c',
  'error.c',
  'handle.c',
  'interrupt.c',
  'lock.c',
  'recycle.c',
  'sized.c',
  'spin.c',
  'thread_key.c',
  'version.c',
)
