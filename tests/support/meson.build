test_support = declare_dependency(
  link_with: static_library('test-support', 'support.c', dependencies: claims_internal),
  dependencies: [claims_internal, dependency('numa', include_type: 'system')],
)
