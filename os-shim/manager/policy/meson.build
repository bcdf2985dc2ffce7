library_sources += files(
  'admit.c',
  'arrange.c',
  'decide.c',
  'displace.c',
  'grow.c',
  'pick.c',
  'policy.c',
  'refusal.c',
  'search.c',
  'seat.c',
  'speedup.c',
  'tile_table.c',
)
