# Pure: patterns, layouts, plans and the order of places.
library_sources += files(
  'assignment.c',
  'layout.c',
  'npy_header.c',
  'order.c',
  'pattern.c',
  'plan.c',
  'span.c',
  'strided.c',
)

library_sources += files(
  'access.c',
  'array.c',
  'copy.c',
  'create.c',
  'halo.c',
  'loop.c',
  'move.c',
  'npy_load.c',
  'npy_save.c',
  'part.c',
  'placement.c',
  'rebalance.c',
  'reduce.c',
  'roundup.c',
  'storage.c',
  'store.c',
  'total.c',
  'transfer.c',
  'view.c',
  'visit.c',
)
