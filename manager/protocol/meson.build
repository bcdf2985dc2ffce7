library_sources += files(
  'address.c',
  'connect.c',
  'holding.c',
  'job_part.c',
  'nested_pool.c',
  'numbering.c',
  'own_socket.c',
  'profile.c',
  'shared_page.c',
  'want.c',
  'wire.c',
)
