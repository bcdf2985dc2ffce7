library_sources += files(
  'choices.c',
  'explorer.c',
  'learner.c',
  'sampler.c',
  'scaling.c',
  'select.c',
)
