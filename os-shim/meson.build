library_sources += files(
  'affinity.c',
  'cgroup.c',
  'job_mask.c',
  'machine.c',
  'machine_cache.c',
  'memory.c',
  'nearby.c',
  'pages.c',
  'sleep.c',
  'tiling.c',
  'topology.c',
)
