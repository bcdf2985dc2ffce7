# `claims` itself, with scripted_link.c in place of the library's link to the manager.
scripted = executable(
  'claims-scripted',
  'scripted_link.c',
  objects: claims_command.extract_all_objects(recursive: false),
  dependencies: claims_command_dependencies,
)
run_programs = [
  [claims_command, claimsd, holder, scripted],
  # A sanitizer would keep it from being paused.
  executable(
    'actor',
    'actor.c',
    c_args: '-fno-sanitize=all',
    link_args: '-fno-sanitize=all',
    include_directories: private_include,
    dependencies: threads,
  ),
  executable('who', 'who.c', dependencies: claims_internal),
]
foreach name : ['forms', 'orders', 'transparency']
  test(
    'run-' + name,
    find_program('python3'),
    args: ['-B', files(name + '.py'), run_programs],
    env: test_env,
    suite: 'unit',
    timeout: 120,
  )
endforeach
test(
  'run-cut-calls',
  executable('cut-calls', 'cut_calls.c', tree_sources, c_args: strict, dependencies: claims_internal),
  env: test_env,
  suite: 'unit',
)
