executable('queue', 'queue.c', dependencies: [bench_support, claims_dep])
