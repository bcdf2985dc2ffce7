test_support = declare_dependency(
  link_with: static_library(
    'test-support',
    'simulated_cgroup.c',
    'support.c',
    dependencies: claims_internal,
  ),
  link_args: ['-Wl,--wrap=cgroups_restrict', '-Wl,--wrap=cgroups_quota'],
  dependencies: [claims_internal, dependency('numa', include_type: 'system')],
)
