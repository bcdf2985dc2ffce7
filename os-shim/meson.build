library_sources += files(
  'affinity.c',
  'cgroup.c',
  'job_mask.c',
  'machine.c',
  'machine_cache.c',
  'memory.c',
  'nearby.c',
  'node_heap.c',
  'pages.c',
  'sleep.c',
  'tiling.c',
  'topology.c',
)
