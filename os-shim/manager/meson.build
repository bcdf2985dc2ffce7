subdir('policy')

install_paths = configuration_data()
install_paths.set_quoted('PREFIX', get_option('prefix'))
install_paths.set_quoted('INSTALLED_MANAGER', get_option('bindir') / 'claimsd')
install_paths.set_quoted('INSTALLED_LIBRARIES', get_option('libdir'))
configure_file(output: 'install_paths.h', configuration: install_paths)

library_sources += files(
  # Both ends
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
  # The manager
  'backlog.c',
  'busy.c',
  'commands.c',
  'greeting.c',
  'holders.c',
  'idleness.c',
  'ledger.c',
  'line.c',
  'loans.c',
  'manager.c',
  'notices.c',
  'promise.c',
  'question.c',
  'reasons.c',
  'record.c',
  'report.c',
  'sharing.c',
  # Its clients
  'channel.c',
  'client.c',
  'command_link.c',
  'handover.c',
  'launch.c',
  'lease.c',
  'lineage.c',
  'link_private.c',
  'link_socket.c',
  'observer.c',
  'usage.c',
)

# Only claimsd links these, and libevent.
server_sources = files('connection.c', 'hotplug.c', 'listener.c', 'server.c')
