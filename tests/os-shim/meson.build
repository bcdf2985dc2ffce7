suites += {'os-shim': files('affinity.c', 'cgroup.c', 'machine.c', 'machine_cache.c', 'memory.c')}
