# tests/hosts runs these on three hosts.
host_examples = [claim_examples['invade'], claim_examples['two_tasks'], claim_examples['cg_malleable'], claim_examples['tree_search'], view_examples]

# hypre has no pkg-config file, and its headers expect their own folder on the path.
hypre_library = cc.find_library('HYPRE', required: false)
hypre = disabler()
if hypre_library.found() and mpi.found() and mpi_package == ''
  hypre = declare_dependency(
    compile_args: ['-isystem', '/usr/include/hypre'],
    dependencies: [hypre_library, mpi],
  )
  host_examples += executable('hypre_steps', 'hypre_steps.c', c_args: strict, dependencies: [claims_dep, hypre])
endif
