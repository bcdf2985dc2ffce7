# Arrays in files.
library_sources += files(
  'checkpoint.c',
  'checksum.c',
  'file_range.c',
  'frame_file.c',
  'local_runs.c',
  'manifest.c',
  'npy_header.c',
  'npy_load.c',
  'npy_parallel.c',
  'npy_save.c',
  'ragged_file.c',
)
