foreach name, programs : {
  'invade': [claim_examples['invade']],
  'two-tasks': [claim_examples['two_tasks']],
  'cg': [claim_examples['cg_fixed'], claim_examples['cg_malleable']],
  'cg-lines': [],
  'tree-search': [claim_examples['tree_search']],
  'cholesky': [claim_examples['cholesky']],
}
  test(name, find_program('examples.py'), args: [name, programs], env: test_env, suite: 'examples')
endforeach

# The manual's programs are compiled as it says, which is without sanitizers.
if sanitized
  subdir_done()
endif

python = find_program('/usr/bin/python3', 'python3')
demos = []
foreach name : ['claims_heat', 'claims_integrate', 'claims_pfb', 'claims_opt']
  demos += get_variable(name, [])
endforeach
test(
  'manual',
  python,
  args: ['-B', files('test_manual.py'), libclaims, claims_command, claimsd, demos],
  suite: 'docs',
)

if demos.length() < 4 or not fortran_ranks_dep.found() or not find_program('cmake', required: false).found()
  message('The snippets of the manual are not tested: they need the demos, libclang, MPI, OpenMP, Fortran and CMake')
  subdir_done()
endif

if not python_is_tested
  message('The snippets of the manual are not tested: they need the Python package')
  subdir_done()
endif

if meson.global_build_root().contains(' ')
  message('The snippets of the manual are not tested: $(pkg-config) cannot pass a path with a space')
  subdir_done()
endif

libraries = [libclaims, libclaims_static, libclaims_omp, libclaims_mpi, libclaims_pfb]
snippets = files('snippets.py')
foreach page : [
  'README',
  'docs/languages',
  'docs/debugging',
  'docs/tutorial',
  'docs/building',
  'docs/concepts',
  'docs/constraints',
  'docs/arrays',
  'docs/irregular',
  'docs/manager',
  'docs/machines',
  'docs/hosts',
  'docs/checkpoints',
  'docs/existing-programs',
  'docs/tuning',
  'docs/annotations',
  'docs/python',
  'docs/demos',
]
  name = page.split('/')[-1]
  text = files('../..' / page + '.md')
  folder = meson.current_build_dir() / name
  frame = 'frames' / name + '.c'
  built = custom_target(
    output: name + '.log',
    capture: true,
    command: [
      [python, '-B', snippets, 'build', text, folder, meson.global_build_root()],
      [get_option('prefix'), get_option('libdir'), '-Wall', get_option('werror') ? '-Werror' : []],
    ],
    depend_files: ['manual.py', 'stand_ins.py', import('fs').exists(frame) ? frame : []],
    depends: libraries,
  )
  test(
    'page-' + name,
    python,
    args: ['-B', snippets, 'run', text, folder],
    depends: [built, claims_command, claimsd, demos, transport_plugins, python_package],
    suite: 'docs',
    timeout: 120,
  )
endforeach
