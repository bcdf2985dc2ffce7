library_sources +=
    files('affinity.c', 'cgroup.c', 'daemon.c', 'inherited_mask.c', 'job_mask.c', 'kernel_file.c',
          'lineage.c', 'machine.c', 'machine_cache.c', 'machine_read.c', 'node_heap.c',
          'output_file.c', 'pages.c', 'path_search.c', 'process.c', 'process_memory.c', 'sleep.c',
          'thread_pool.c', 'tiling.c', 'topology.c', )
