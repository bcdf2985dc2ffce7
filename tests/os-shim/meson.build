suites += {'os-shim': files('affinity.c', 'cgroup.c', 'machine.c', 'memory.c')}
