library_sources += files(
  'address.c',
  'holding.c',
  'nested_pool.c',
  'numbering.c',
  'own_socket.c',
  'process.c',
  'profile.c',
  'shared_page.c',
  'want.c',
  'wire.c',
)
