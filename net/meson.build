library_sources += files(
  'call.c',
  'direct_copy.c',
  'function.c',
  'hooks.c',
  'host.c',
  'job.c',
  'launcher.c',
  'link.c',
  'plugin.c',
  'rank_cores.c',
  'reply.c',
  'resume.c',
  'supervisor.c',
  'transfer.c',
)
transport_source = files('mpi.c')
