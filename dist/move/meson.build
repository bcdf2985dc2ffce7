# Making, moving and destroying arrays, and exchanging halos.
library_sources += files(
  'batch.c',
  'create.c',
  'halo.c',
  'move.c',
  'pin_wait.c',
  'rebalance.c',
  'store.c',
)
