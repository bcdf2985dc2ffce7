if sanitized
  subdir_done()
endif

# Three of them exist to stand in for functions of OpenMP or MPI.
openmp_names = 'GOMP_|__kmpc_|omp_|dlclose'
other_exports = [
  [libclaims_omp, 'claim_|' + openmp_names],
  [libclaims_lend, 'MPI_|mpi_|sched_yield|' + openmp_names],
  mpi.found() ? [libclaims_mpi, 'MPI_|mpi_', transport_plugins, 'claim_'] : [],
  'claims-pfb' in commands ? [libclaims_pfb, 'pfb_'] : [],
]
test(
  'exports',
  find_program('exports'),
  args: [meson.project_source_root(), libclaims, libclaims_static, other_exports],
  suite: 'install',
)
programs = []
foreach name, program : commands
  programs += program
endforeach
test(
  'commands',
  find_program('commands.py'),
  args: [meson.project_source_root(), meson.project_build_root() / 'man', programs],
  depends: man_pages,
  suite: 'install',
  timeout: 60,
)
# Alone, because installing first brings the whole build up to date.
test(
  'install',
  find_program('outside'),
  args: [meson.project_build_root(), get_option('prefix'), get_option('libdir'), get_option('bindir')],
  suite: 'install',
  is_parallel: false,
  timeout: 600,
)
