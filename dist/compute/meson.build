# Loops, copies and reductions.
library_sources += files(
  'copy.c',
  'fold.c',
  'loop.c',
  'reduce.c',
  'total.c',
)
