claim_examples = {}
foreach name : ['invade', 'two_tasks', 'cg_fixed', 'cg_malleable']
  claim_examples += {name: executable(name, name + '.c', c_args: strict, dependencies: claims_dep)}
endforeach

# tests/views checks their output in every distribution.
view_examples = []
foreach name : ['saxpy', 'gauss']
  view_examples += executable(name, name + '.c', c_args: strict, dependencies: [claims_dep, libm])
endforeach
subdir('existing')
subdir('hosts')
