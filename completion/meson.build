# bash-completion loads the file that has the command's name.
foreach name : commands.keys()
  install_data('claims.bash', rename: name, install_dir: get_option('datadir') / 'bash-completion' / 'completions')
endforeach
