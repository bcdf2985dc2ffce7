library_sources += files(
  'across_hosts.c',
  'collective.c',
  'fork_join.c',
  'host_reduce.c',
  'loop.c',
  'members.c',
  'team.c',
  'team_hosts.c',
)
