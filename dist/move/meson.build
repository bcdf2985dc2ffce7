# Making, moving and destroying arrays, and exchanging halos.
library_sources += files(
  'batch.c',
  'change.c',
  'create.c',
  'family_costs.c',
  'family_move.c',
  'freeze.c',
  'halo.c',
  'move.c',
  'notice.c',
  'rebalance.c',
  'settings.c',
  'store.c',
)
