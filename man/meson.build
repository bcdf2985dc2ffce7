# Options are described once, in --help, so a command's page is made by running it.
pages = {'claims.7': []}
if meson.can_run_host_binaries()
  foreach name, program : commands
    pages += {name + '.1': program}
  endforeach
endif

man_pages = []
foreach page, program : pages
  man_pages += custom_target(
    page,
    input: page + '.in',
    output: page,
    command: [find_program('make-page'), '@INPUT@', meson.project_version(), program],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[1],
  )
endforeach
