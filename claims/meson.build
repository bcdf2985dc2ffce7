library_sources += files(
  'branch.c',
  'change.c',
  'claim.c',
  'infect.c',
  'inspect.c',
  'lifetime.c',
  'listener.c',
  'local.c',
  'negotiate.c',
  'reinvade.c',
  'tender.c',
  'trunk.c',
)
