subdir('schedule')
subdir('place')
subdir('team')
library_sources += files('deadlock.c', 'hosts.c', 'start.c')
