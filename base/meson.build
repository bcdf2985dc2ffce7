library_sources += files('element.c', 'error.c', 'handle.c', 'lock.c', 'recycle.c', 'spin.c')
