run_sources = files(
  'hosts.c',
  'path_search.c',
  'run.c',
)
