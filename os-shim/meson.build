library_sources += files('sleep.c')
