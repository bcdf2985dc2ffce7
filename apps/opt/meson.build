# The parser needs no libclang, so it can be fuzzed anywhere.
notes_parser = declare_dependency(
  link_with: static_library('notes', 'arena.c', 'notes.c', 'scanner.c', c_args: strict, build_by_default: false),
)

# libclang has no pkg-config file, and Debian keeps it in a folder for each version.
libclang = dependency('', required: false)
clang_prefixes = ['/usr']
foreach version : range(14, 30)
  clang_prefixes += '/usr/lib/llvm-@0@'.format(version)
endforeach
foreach prefix : get_option('opt').disabled() ? [] : clang_prefixes
  if not libclang.found() and import('fs').exists(prefix / 'include/clang-c/Index.h')
    library = cc.find_library('clang', dirs: prefix / 'lib', required: false)
    if library.found()
      headers = prefix == '/usr' ? [] : include_directories(prefix / 'include', is_system: true)
      libclang = declare_dependency(dependencies: library, include_directories: headers)
    endif
  endif
endforeach
if not libclang.found()
  assert(not get_option('opt').enabled(), 'claims-opt needs libclang 14 or later (libclang-dev)')
  subdir_done()
endif

shipped_notes = files('notes/c.notes', 'notes/cblas.notes', 'notes/claims.notes')
install_data(shipped_notes, install_dir: get_option('datadir') / 'claims')

claims_opt = executable(
  'claims-opt',
  [
    'commands.c',
    'cursor.c',
    'effects.c',
    'flow.c',
    'lower.c',
    'main.c',
    'output.c',
    'rewrite.c',
    'state.c',
  ],
  custom_target(
    input: shipped_notes,
    output: 'shipped.c',
    command: [find_program('embed-notes'), '@INPUT@'],
    capture: true,
  ),
  c_args: [strict, '-DVERSION="@0@"'.format(meson.project_version())],
  dependencies: [notes_parser, libclang, claims_dep],
  install: true,
  install_rpath: program_rpath,
)
