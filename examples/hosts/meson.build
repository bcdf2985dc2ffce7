# hypre has no pkg-config file, and its headers expect their own folder on the path.
hypre_library = cc.find_library('HYPRE', required: false)
hypre = disabler()
if hypre_library.found() and mpi.found()
  hypre = declare_dependency(
    compile_args: ['-isystem', '/usr/include/hypre'],
    dependencies: [hypre_library, mpi],
  )
  examples += {
    'hypre_steps': executable('hypre_steps', 'hypre_steps.c', c_args: strict, dependencies: [claims_dep, hypre]),
  }
endif
