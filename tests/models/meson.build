# Each NAME.pml here must verify. For each line `/* planted: FAULT_X */` in it, the model built with
# -DFAULT_X must not. It lists what it stands for, in lines `FILE: FUNCTION...` of its first comment.
# After adding a model, run `meson setup --reconfigure`.
spin = find_program('spin', required: get_option('tests'))
if not spin.found() or sanitized
  subdir_done()
endif

test('model-names', find_program('check-names'), suite: 'models', timeout: 120)

fs = import('fs')
build_verifier = find_program('build-verifier')
run_verifier = find_program('run-verifier')

models = run_command('find', meson.current_source_dir(), '-name', '*.pml', check: true)
foreach model : models.stdout().strip().split('\n')
  if model == ''
    continue
  endif
  faults = ['']
  foreach line : fs.read(model).split('\n')
    if line.strip().startswith('/* planted: ')
      faults += line.split()[2]
    endif
  endforeach

  foreach fault : faults
    name = 'model-' + fs.stem(model) + (fault == '' ? '' : '-' + fault)
    verifier = custom_target(
      name,
      input: model,
      output: name,
      command: [build_verifier, '@INPUT@', '@OUTPUT@', fault, spin, cc.cmd_array()],
    )
    test(name, run_verifier, args: [verifier, fault], suite: 'models', timeout: 120)
  endforeach
endforeach
