executable('policy-decide', 'decide.c', dependencies: [bench_support, claims_internal])
