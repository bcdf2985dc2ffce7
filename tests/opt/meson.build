if not is_variable('claims_opt') or not cc.has_header('cblas.h')
  message('claims-opt is not tested: that needs libclang and CBLAS')
  subdir_done()
endif

opt_launcher = find_program('mpirun', required: false)
test(
  'opt',
  find_program('python3'),
  args: [
    ['-B', files('test_opt.py'), claims_opt, libclaims, meson.global_build_root()],
    mpi.found() and opt_launcher.found() ? files('../hosts/launcher.py') : '-',
    cc.cmd_array(),
    sanitized ? '-fsanitize=' + get_option('b_sanitize') : [],
  ],
  depends: transport_plugins,
  env: test_env,
  suite: 'unit',
  timeout: 300,
)
