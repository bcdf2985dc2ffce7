# scripts/fuzz instruments the whole build. In any other, the targets replay their seeds as tests.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_support = declare_dependency(
  link_with: static_library('fuzz', 'fuzz.c', fuzzing ? [] : 'replay.c', dependencies: test_support),
  link_args: fuzzing ? '-fsanitize=fuzzer' : [],
  dependencies: test_support,
)

replaced = []
foreach name : ['address_connect', 'nested_pool_manager', 'process_find_mapping', 'process_has_ended', 'process_read']
  replaced += '-Wl,--wrap=' + name
endforeach

fuzz_targets = {
  'checkpoint': declare_dependency(sources: 'checkpoint.c'),
  'constraint': declare_dependency(sources: 'constraint.c'),
  'hosts': declare_dependency(
    sources: 'hosts.c',
    link_with: static_library('run', objects: claims_command.extract_objects(run_sources)),
    link_args: '-Wl,--wrap=getaddrinfo',
  ),
  'matrix': declare_dependency(
    sources: 'matrix.c',
    dependencies: irregular_physics,
    link_args: '-Wl,--wrap=errx,--wrap=getdelim,--wrap=reallocarray',
  ),
  'notes': declare_dependency(sources: 'notes.c', dependencies: notes_parser),
  'npy': declare_dependency(sources: 'npy.c'),
  'wire': declare_dependency(sources: ['wire.c', 'wire_client.c', 'wire_manager.c'], link_args: replaced),
}
if not get_option('demos').disabled()
  fuzz_targets += {
    'keys': declare_dependency(
      sources: 'keys.c',
      link_with: static_library('run-keys', objects: claims_pfb.extract_objects('command/keys.c')),
      dependencies: pfb,
    ),
    'pfb': declare_dependency(sources: ['pfb.c', '../pfb/grids.c', '../pfb/readers.c'], dependencies: pfb),
  }
endif
if muparser.found()
  fuzz_targets += {'formula': declare_dependency(sources: 'formula.c', dependencies: quadrature)}
endif

foreach name, parts : fuzz_targets
  program = executable('fuzz-' + name, dependencies: [parts, fuzz_support])
  seeds = meson.current_source_dir() / 'seeds' / name
  test('fuzz-' + name, program, args: [fuzzing ? '-runs=0' : [], seeds], env: test_env, suite: 'unit', timeout: 60)
endforeach
