subdir('hosts')

library_sources += files(
  'at.c',
  'collective.c',
  'crew.c',
  'deque.c',
  'elastic.c',
  'finish.c',
  'foreign.c',
  'gate.c',
  'group.c',
  'loop.c',
  'message.c',
  'place.c',
  'region.c',
  'roster.c',
  'schedule.c',
  'scope.c',
  'seat.c',
  'steal.c',
  'team.c',
  'worker.c',
)
