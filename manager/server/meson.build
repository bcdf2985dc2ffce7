# Only claimsd links these, and libevent.
server_sources = files(
  'connection.c',
  'hotplug.c',
  'listener.c',
  'server.c',
  'state.c',
)
