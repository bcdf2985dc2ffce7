library_sources += files(
  'address.c',
  'board.c',
  'enclosure.c',
  'holding.c',
  'numbering.c',
  'own_socket.c',
  'process.c',
  'profile.c',
  'want.c',
  'wire.c',
)
