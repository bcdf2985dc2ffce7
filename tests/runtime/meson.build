suites += {
  'runtime': files(
    'activity.c',
    'anywhere.c',
    'change.c',
    'elastic.c',
    'embedding.c',
    'event.c',
    'fairness.c',
    'fixture.c',
    'misuse.c',
    'paused.c',
    'pinning.c',
    'place.c',
    'spawn.c',
    'team.c',
  ),
}
stress_programs += {
  'runtime': files('fixture.c', 'stress.c'),
  'tasks': files('fixture.c', 'stress_tasks.c'),
  'place-local': files('fixture.c', 'stress_place_local.c'),
}
