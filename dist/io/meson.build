# Arrays in files.
library_sources += files(
  'npy_header.c',
  'npy_load.c',
  'npy_save.c',
)
