library_sources += files(
  'ancestry.c',
  'call.c',
  'function.c',
  'job.c',
  'link.c',
  'merge.c',
  'neighbour.c',
  'plugin.c',
  'pool.c',
  'relief.c',
  'remote.c',
  'service.c',
  'share.c',
  'span.c',
)

transport_source = files('mpi.c')
