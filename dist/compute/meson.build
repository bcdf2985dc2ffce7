# Loops, copies and reductions.
library_sources += files(
  'copy.c',
  'fold.c',
  'gather.c',
  'gather_plan.c',
  'loop.c',
  'near_sum.c',
  'reduce.c',
  'team_dot.c',
  'total.c',
  'update.c',
  'update_batch.c',
  'weigh.c',
)
