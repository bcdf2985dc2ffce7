claim_examples = {}
foreach name : ['invade', 'two_tasks', 'cg_fixed', 'cg_malleable', 'tree_search', 'cholesky']
  claim_examples += {name: executable(name, name + '.c', c_args: strict, dependencies: [claims_dep, libm])}
endforeach

# tests/views checks their output in every distribution.
view_examples = []
foreach name : ['saxpy', 'gauss']
  view_examples += executable(name, name + '.c', c_args: strict, dependencies: [claims_dep, libm])
endforeach

claims_cxx_dep = dependency('', required: false)
if add_languages('cpp', native: false, required: false)
  claims_cxx_dep = declare_dependency(
    compile_args: ['-std=c++17', '-ffp-contract=off', '-Wpedantic', '-Wconversion', '-Wundef'],
    dependencies: claims_dep,
  )
endif
claims_fortran_dep = dependency('', required: false)
if add_languages('fortran', native: false, required: get_option('fortran'))
  claims_fortran_dep = declare_dependency(
    link_with: static_library('claims-fortran', '../include/claims/claims.f90'),
    compile_args: '-ffp-contract=off',
    dependencies: claims_dep,
  )
endif
subdir('heat')
subdir('irregular')
subdir('existing')
subdir('hosts')
