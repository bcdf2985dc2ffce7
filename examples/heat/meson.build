heat_examples = [executable('heat', 'heat.c', c_args: strict, dependencies: claims_dep)]
if claims_cxx_dep.found()
  heat_examples += executable('heat_cxx', 'heat.cpp', dependencies: claims_cxx_dep)
endif
if claims_fortran_dep.found()
  heat_examples += executable('heat_fortran', 'heat.f90', dependencies: claims_fortran_dep)
endif
