library_sources += files(
  'across_hosts.c',
  'collective.c',
  'fork_join.c',
  'host_reduce.c',
  'large_reduce.c',
  'loop.c',
  'mail.c',
  'members.c',
  'patterns.c',
  'reduce.c',
  'team.c',
  'team_hosts.c',
)
