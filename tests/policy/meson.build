suites += {
  'policy': files(
    'brute_force.c',
    'machines.c',
    'random_world.c',
    'rules.c',
    'stability.c',
    'turns.c',
    'world.c',
  ),
}
