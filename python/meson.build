# The wheel. It links the installed library, so that the manager and its clients match.
project(
  'claims',
  'c',
  version: '0.3.0',
  license: 'BSD-3-Clause',
  meson_version: '>=0.63',
  default_options: ['c_std=c11'],
)
add_project_arguments('-D_GNU_SOURCE', language: 'c')

is_wheel = true
strict = []
threads = dependency('threads')
python_target = import('python').find_installation()
python_headers = python_target.dependency()
claims_dep = dependency('claims', version: meson.project_version())
claims_pfb_dep = dependency('claims-pfb', required: false)
subdir('claims')
