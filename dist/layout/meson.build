# Which place has which elements, and what must be copied. Pure functions of plain values.
library_sources += files(
  'assignment.c',
  'costs.c',
  'layout.c',
  'order.c',
  'pattern.c',
  'plan.c',
  'sized.c',
  'span.c',
  'strided.c',
)
