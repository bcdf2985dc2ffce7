# The twins in bench/irregular share the library and these options.
irregular_options = ['optimization=3']
irregular_physics = declare_dependency(
  # A short inner loop that happens to cross a cache line takes a quarter longer.
  compile_args: cc.get_supported_arguments('-falign-loops=32'),
  link_with: static_library('irregular-physics', 'atoms.c', 'sparse.c', c_args: strict, override_options: irregular_options),
  include_directories: '.',
  dependencies: libm,
)
linear_algebra = [cc.find_library('lapack', required: false), cc.find_library('blas', required: false)]

irregular_examples = {}
foreach name, libraries : {'sparse_cg': [], 'particles': [], 'lu': linear_algebra}
  if name != 'lu' or (linear_algebra[0].found() and linear_algebra[1].found())
    irregular_examples += {
      name: executable(
        name,
        name + '.c',
        c_args: strict,
        dependencies: [claims_dep, irregular_physics, libraries],
        link_depends: transport_plugins,
        override_options: irregular_options,
      ),
    }
  endif
endforeach
