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
executable('array-calls', 'calls.c', 'irregular_calls.c', dependencies: [bench_support, claims_dep])

openmpi = dependency('ompi-c', required: false, include_type: 'system')
scalapack = dependency('scalapack-openmpi', required: false, include_type: 'system')
# Debian's Global Arrays is a static library with no pkg-config file.
global_arrays = [scalapack]
foreach name : ['ga-openmpi', 'armci-openmpi', 'lapack', 'blas', 'gfortran']
  global_arrays += cc.find_library(name, required: false)
endforeach
foreach name, libraries : {'alltoallv': [], 'ga': global_arrays, 'scalapack': [scalapack]}
  found = openmpi.found()
  foreach library : libraries
    found = found and library.found()
  endforeach
  if found
    executable(
      'redistribute-' + name,
      ['redistribute.c', 'redistribute_' + name + '.c'],
      dependencies: [array_kernels, libraries, openmpi],
    )
  endif
endforeach
