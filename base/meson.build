library_sources += files('element.c', 'error.c', 'handle.c', 'recycle.c', 'spin.c')
