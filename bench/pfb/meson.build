if get_option('demos').disabled()
  subdir_done()
endif

executable('pfb-time', 'time_command.c', dependencies: bench_support)
make_input = executable('pfb-make-input', 'make_input.c', dependencies: bench_support)

# 1 GiB each, made only for the rows that read them.
foreach name, bounds : {
  'press': ['-5', '5'],
  'satur': ['0.1', '1'],
  'porosity': ['0.2', '0.5'],
  'specific_storage': ['1e-5', '1e-4'],
  'mask': ['-0.2', '1'],
}
  custom_target(name, output: name + '.pfb', command: [make_input, '@OUTPUT@', bounds])
endforeach
