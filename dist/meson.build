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
