suites += {'constraints': files('constructors.c', 'text.c')}
