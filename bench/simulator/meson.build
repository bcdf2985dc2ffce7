executable(
  'simulate',
  ['backfill.c', 'claimed.c', 'equal.c', 'main.c', 'workload.c', 'world.c'],
  c_args: strict,
  dependencies: policy_books,
)
