library_sources += files(
  'ancestry.c',
  'at.c',
  'elastic.c',
  'external_thread.c',
  'idle_lending.c',
  'loan.c',
  'local_claim.c',
  'place.c',
  'region.c',
  'remote_spawn.c',
  'send.c',
  'visit.c',
)
