foreach name, side : {
  'c': ['in_c.c', claims_dep],
  'cxx': ['in_cxx.cpp', claims_cxx_dep],
  'fortran': ['in_fortran.f90', claims_fortran_dep],
}
  if side[1].found()
    executable(
      'in-' + name,
      side[0],
      dependencies: [side[1], name == 'fortran' ? [] : bench_support],
      override_options: ['optimization=3'],
    )
  endif
endforeach
if claims_cxx_dep.found() and claims_fortran_dep.found()
  sides = []
  foreach name, dep : {'cpp': claims_cxx_dep, 'f90': claims_fortran_dep}
    sides += static_library(
      'calls-' + name,
      'calls.' + name,
      dependencies: dep,
      override_options: ['optimization=3'],
    )
  endforeach
  executable(
    'language-calls',
    'calls.c',
    link_with: sides,
    dependencies: [bench_support, claims_dep],
    override_options: ['optimization=3'],
  )
endif
