suites += {'views': array_fixture + files('test_npy.c', 'test_views.c')}

# NumPy is installed for the system's Python, which need not be the first on the path.
system_python = find_program('/usr/bin/python3', 'python3')
npy_copy = executable('npy-copy', 'npy_copy.c', dependencies: test_support)
test('numpy', system_python, args: [files('against_numpy.py'), npy_copy], env: test_env)

test('saxpy-and-gauss', system_python, args: [files('examples.py'), view_examples], env: test_env)
