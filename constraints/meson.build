library_sources += files('cause.c', 'constraint.c', 'demand.c', 'parse.c', 'print.c', 'scanner.c')
