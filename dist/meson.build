# Each folder uses only those before it.
subdir('layout')
subdir('storage')
subdir('move')
subdir('compute')
subdir('io')
