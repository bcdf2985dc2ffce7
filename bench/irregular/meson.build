if not mpi.found()
  subdir_done()
endif

irregular_programs = {
  'cg-mpi': ['cg_mpi.c', [mpi]],
  'particles-mpi': ['particles_mpi.c', [mpi]],
  'kernels-mpi': ['kernels_mpi.c', [mpi]],
  'kernels-claims': ['kernels_claims.c', [claims_dep]],
  'visitor': ['visitor.c', [claims_dep]],
}
if 'lu' in irregular_examples
  irregular_programs += {'dot-blas': ['dot_blas.c', linear_algebra]}
endif
if scalapack.found()
  irregular_programs += {'lu-scalapack': ['lu_scalapack.c', [scalapack, mpi]]}
endif
foreach name, parts : irregular_programs
  executable(
    'irregular-' + name,
    parts[0],
    c_args: [strict, '-fopenmp-simd'],
    dependencies: [bench_support, irregular_physics, parts[1]],
    link_depends: transport_plugins,
    override_options: irregular_options,
  )
endforeach
