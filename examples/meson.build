examples = {}
foreach name : ['invade', 'two_tasks', 'cg_fixed', 'cg_malleable']
  examples += {name: executable(name, name + '.c', c_args: strict, dependencies: claims_dep)}
endforeach

foreach name, programs : {
  'invade': [examples['invade']],
  'two-tasks': [examples['two_tasks']],
  'cg': [examples['cg_fixed'], examples['cg_malleable']],
  'cg-lines': [],
}
  test(name, find_program('check_examples.py'), args: [name, programs], suite: 'examples')
endforeach

# tests/views checks their output in every distribution.
view_examples = []
foreach name : ['saxpy', 'gauss']
  view_examples += executable(name, name + '.c', c_args: strict, dependencies: [claims_dep, libm])
endforeach
subdir('existing')
subdir('hosts')
