# Read by the wheel's build and by the main one, which set `python_target`, `claims_dep`,
# `claims_pfb_dep` and `is_wheel`. Only the wheel installs anything.
python_sources = [
  '__init__.py',
  '__main__.py',
  '_array.py',
  '_build.py',
  '_c_body.py',
  '_calls.py',
  '_claim.py',
  '_core.pyi',
  '_definition.py',
  '_errors.py',
  '_interpret.py',
  '_jit.py',
  '_kernel.py',
  '_pools.py',
  '_rewrite.py',
  '_signature.py',
  '_standalone.py',
  '_variants.py',
  'pfb.py',
  'py.typed',
]
package_folder = python_target.get_install_dir(pure: false) / 'claims'
launch_sources = files('native/array_ref.c', 'native/launch.c')

python_package = [
  shared_module(
    '_core',
    launch_sources,
    'native/array.c',
    'native/call.c',
    'native/claim.c',
    'native/ctrl_c.c',
    'native/interruptible.c',
    'native/kernel.c',
    'native/module.c',
    'native/reply.c',
    'native/wait.c',
    claims_pfb_dep.found() ? 'native/pfb.c' : [],
    name_prefix: '',
    name_suffix: 'abi3.so',
    c_args: [
      strict,
      '-DPy_LIMITED_API=0x030b0000',
      '-DPY_SSIZE_T_CLEAN',
      claims_pfb_dep.found() ? '-DWITH_PFB' : [],
    ],
    dependencies: [python_headers, claims_dep, claims_pfb_dep, threads],
    gnu_symbol_visibility: 'hidden',
    install: is_wheel,
    install_dir: package_folder,
  ),
  # What `python -m claims build` links into an executable.
  static_library(
    'program',
    launch_sources,
    'native/numba_runtime.c',
    'native/program.c',
    c_args: strict,
    dependencies: claims_dep.partial_dependency(compile_args: true, includes: true),
    pic: true,
    install: is_wheel,
    install_dir: package_folder,
  ),
]

if is_wheel
  python_target.install_sources(python_sources, subdir: 'claims', pure: false)
else
  # So that python/ in the build folder can be put on PYTHONPATH.
  foreach source : python_sources
    python_package += custom_target(
      'python-' + source,
      input: source,
      output: source,
      command: ['cp', '@INPUT@', '@OUTPUT@'],
      build_by_default: true,
    )
  endforeach
  alias_target('python-package', python_package, claimsd, transport_plugins)
endif
