if not has_integrate
  subdir_done()
endif

test(
  'integrate',
  executable(
    'test-integrate',
    ['command.c', 'formula.c', 'kronrod.c', 'quadrature.c'],
    c_args: '-DPROGRAM="@0@"'.format(claims_integrate.full_path()),
    dependencies: [quadrature, test_support, criterion],
  ),
  args: criterion_args,
  depends: claims_integrate,
  env: test_env,
  suite: 'unit',
  timeout: 300,
)
