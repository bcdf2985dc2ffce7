# The faults are caused among teams that take turns.
if not openmp.found() or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

# A sanitized program is never paused.
unsanitized = ['b_sanitize=none']
spinner = executable('spinner', 'spinner.c', dependencies: openmp, override_options: unsanitized)
planted = shared_module('planted', 'planted.c', override_options: unsanitized)

fault_runs = {'faults': ['--machines', '4']}
# A sanitizer's runtime must be the first library, so nothing can be preloaded.
foreach plant : sanitized ? ['held'] : ['held', 'paused']
  fault_runs += {'faults-planted-' + plant: ['--machines', '1', '--plant', plant]}
endforeach
foreach name, args : fault_runs
  test(
    name,
    find_program('python3'),
    args: ['-B', files('soak.py'), meson.project_build_root(), args],
    depends: [claimsd, claims_command, spinner, planted],
    env: test_env,
    suite: 'unit',
    timeout: 300,
  )
endforeach
