suites += {'os-shim': files('affinity.c', 'cgroup.c', 'hotplug.c', 'machine.c', 'machine_cache.c', 'memory.c', 'output_file.c', 'thread_pool.c')}
