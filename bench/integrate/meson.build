if not has_integrate
  subdir_done()
endif

with_quadrature = [bench_support, quadrature, claims_dep]
executable('integrate-claims', 'integrate_claims.c', dependencies: with_quadrature)
executable('integrate-gsl', 'integrate_gsl.c', dependencies: [with_quadrature, dependency('gsl')])
