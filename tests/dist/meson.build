suites += {'layout': files('specs.c', 'test_layout.c')}
