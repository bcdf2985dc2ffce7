array_kernels = declare_dependency(
  link_with: static_library(
    'array-kernels',
    'kernels.c',
    dependencies: bench_support,
    override_options: ['optimization=3'],
  ),
  dependencies: bench_support,
)
foreach name : ['triad', 'stencil']
  executable(name + '-openmp', name + '_openmp.c', dependencies: [array_kernels, openmp])
endforeach
foreach name : ['triad', 'stencil', 'rebalance']
  executable(name + '-claims', name + '_claims.c', dependencies: [array_kernels, claims_dep])
endforeach
executable('rebalance-memcpy', 'rebalance_memcpy.c', dependencies: array_kernels)
