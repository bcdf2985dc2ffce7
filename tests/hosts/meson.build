if not mpi.found() or get_option('b_sanitize').contains('thread')
  subdir_done()
endif

# The suites and stress programs that run a second time, with their places in separate processes.
suites_on_ranks = {
  'arrays': suites['arrays'],
  'views': suites['views'],
  'tuning': suites['tuning'],
  'runtime': files(
    '../runtime/anywhere.c',
    '../runtime/change.c',
    '../runtime/event.c',
    '../runtime/fixture.c',
    '../runtime/paused.c',
    '../runtime/place.c',
    '../runtime/team.c',
  ),
}
suites_on_ranks += {'link': files('../runtime/fixture.c', 'link.c', 'neighbour.c', 'team_memory.c')}
wrapped_on_ranks = {
  'link': ['-Wl,--wrap=process_vm_readv', '-Wl,--wrap=process_vm_writev', '-Wl,--wrap=malloc', '-Wl,--wrap=calloc'],
}
stress_on_ranks = {'arrays': ['25'], 'runtime': ['6']}

unloadable = shared_module('unloadable', 'unloadable.c')

# Not position-independent, so that a SHARED global has one address in all ranks.
on_ranks = declare_dependency(
  sources: files('ranks.c'),
  compile_args: '-DUNLOADABLE="@0@"'.format(unloadable.full_path()),
  link_args: [
    '-no-pie',
    '-Wl,--section-start=shared=0x20000000',
    '-Wl,--wrap=claim_invade',
    '-Wl,--wrap=claim_invade_all',
  ],
  dependencies: test_support,
)

# Naming the frames of the leaks that are suppressed would cost each rank more than its test does.
# addr2line reads the offsets in a report.
ranks_env = test_env
ranks_env.set('ASAN_OPTIONS', 'abort_on_error=1:symbolize=0')
ranks_env.set(
  'LSAN_OPTIONS',
  'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'leaks.supp',
)
# Half of what it costs Open MPI to start is the search for devices, which no test uses.
ranks_env.set('HWLOC_PLUGINS_PATH', '')
ranks_env.set('HWLOC_COMPONENTS', '-x86,-linux:pci,-linux:io')
run_on_ranks = find_program('on_ranks.py')

foreach name, sources : suites_on_ranks
  program = executable(
    'ranks-' + name,
    sources,
    'runner.c',
    link_args: wrapped_on_ranks.get(name, []),
    dependencies: on_ranks,
  )
  test(
    name + '-on-ranks',
    run_on_ranks,
    args: program,
    depends: [transport_plugins, unloadable],
    env: ranks_env,
    suite: 'hosts',
    timeout: 600,
  )
endforeach

foreach name, arguments : stress_on_ranks
  program = executable('ranks-stress-' + name, stress_programs[name], dependencies: on_ranks)
  test(
    name + '-stress-on-ranks',
    run_on_ranks,
    args: ['--whole', program, arguments],
    depends: transport_plugins,
    env: ranks_env,
    suite: 'hosts',
    timeout: 600,
  )
endforeach

test(
  'counting-on-ranks',
  find_program('counting.py'),
  args: executable('counting', 'counting.c', dependencies: claims_internal),
  depends: transport_plugins,
  env: ranks_env,
  suite: 'hosts',
  timeout: 600,
)

# As people meet it: through libclaims.so, on three hosts that talk over TCP.
actors = [
  executable('actor', 'actor.c', 'actor_plain.c', dependencies: claims_dep),
  executable('actor-other', 'actor_plain.c', 'actor.c', dependencies: claims_dep),
  executable('actor-mpi', 'actor.c', 'actor_mpi.c', dependencies: [claims_dep, mpi]),
  executable(
    'actor-abort',
    ['actor.c', 'actor_plain.c', 'report_abort.c'],
    dependencies: [claims_dep, mpi],
  ),
]
hosts_env = ranks_env
hosts_env.set('TEST_BUILD_DIR', meson.project_build_root())
own_programs = [host_examples, get_variable('claims_heat', []), get_variable('claims_integrate', [])]
foreach name, programs : {
  'launch': actors,
  'sharing': actors,
  'programs': own_programs,
  'checkpoints': executable('stepper', 'stepper.c', dependencies: claims_dep),
  'signals': actors,
  'restart': [actors, get_variable('claims_heat', [])],
}
  test(
    'three-hosts-' + name,
    find_program('three-hosts'),
    args: ['python3', '-B', '-m', 'unittest', '--verbose', 'test_' + name],
    workdir: meson.current_source_dir(),
    depends: [programs, claims_command, claimsd, transport_plugins],
    env: hosts_env,
    suite: 'hosts',
    timeout: 600,
  )
endforeach
