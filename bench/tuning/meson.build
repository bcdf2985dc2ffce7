foreach name : ['select', 'call', 'learn']
  executable('tuning-' + name, name + '.c', dependencies: [bench_support, claims_dep])
endforeach
