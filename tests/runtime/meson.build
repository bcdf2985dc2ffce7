suites += {
  'runtime': files(
    'activity.c',
    'change.c',
    'elastic.c',
    'fixture.c',
    'misuse.c',
    'pinning.c',
    'paused.c',
    'place.c',
    'team.c',
  ),
}
stress_programs += {
  'runtime': files('fixture.c', 'stress.c'),
  'place-local': files('fixture.c', 'stress_place_local.c'),
}
