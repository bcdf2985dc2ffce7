install_paths = configuration_data()
install_paths.set_quoted('PREFIX', get_option('prefix'))
install_paths.set_quoted('INSTALLED_MANAGER', get_option('bindir') / 'claimsd')
install_paths.set_quoted('INSTALLED_LIBRARIES', get_option('libdir'))
configure_file(output: 'install_paths.h', configuration: install_paths)

library_sources += files(
  'channel.c',
  'client.c',
  'command_link.c',
  'launch.c',
  'lease.c',
  'link_private.c',
  'link_socket.c',
  'messages.c',
  'observer.c',
  'release.c',
  'state.c',
  'usage.c',
)
