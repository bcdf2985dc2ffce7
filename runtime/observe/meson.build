library_sources += files('observe.c', 'stats.c', 'trace.c')
