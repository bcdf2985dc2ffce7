policy_books = declare_dependency(
  sources: 'books.c',
  include_directories: '.',
  dependencies: [bench_support, claims_internal],
)
executable('policy-decide', 'decide.c', dependencies: policy_books)
