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
# Sanitizers have threads of their own, or cannot follow a process without its first.
if not sanitized
  last_thread = executable(
    'last-thread',
    'last_thread.c',
    include_directories: private_include,
    dependencies: [claims_dep, threads],
  )
  foreach way : ['async', 'entered', 'paused']
    test('last-thread-' + way, last_thread, args: way, depends: claimsd, env: test_env, suite: 'unit')
  endforeach
endif
