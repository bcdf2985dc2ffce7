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
  'constraint': declare_dependency(sources: 'constraint.c'),
  'notes': declare_dependency(sources: 'notes.c', dependencies: notes_parser),
  'npy': declare_dependency(sources: 'npy.c'),
  'wire': declare_dependency(sources: ['wire.c', 'wire_client.c', 'wire_manager.c'], link_args: replaced),
}
if not get_option('demos').disabled()
  fuzz_targets += {
    'pfb': declare_dependency(sources: ['pfb.c', '../pfb/grids.c', '../pfb/readers.c'], dependencies: pfb),
  }
endif

foreach name, parts : fuzz_targets
  program = executable('fuzz-' + name, dependencies: [parts, fuzz_support])
  seeds = meson.current_source_dir() / 'seeds' / name
  test('fuzz-' + name, program, args: [fuzzing ? '-runs=0' : [], seeds], env: test_env, suite: 'unit', timeout: 60)
endforeach
