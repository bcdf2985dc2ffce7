import pickle
import platform
import re

import numba
import numpy as np
import pytest

import claims


def scaled(s, value):
    return s * value


def triad(a, b, c, s=3.0):
    for i in range(len(a)):
        a[i] = b[i] + scaled(s, c[i])


def test_plain_and_distributed_arrays_give_numpy_s_result(claim, mode):
    kernel = claims.kernel(triad)
    b, c = np.arange(5000.0), np.ones(5000)
    for a, others in (np.zeros(5000), (b, c)), (claim.zeros(5000), map(claim.array, (b, c))):
        kernel(a, *others)
        assert np.array_equal(a, b + 3)
    a = np.zeros(10000)
    kernel(a[::2], b[::-1], c, s=2.0)
    assert np.array_equal(a[::2], b[::-1] + 2) and not a[1::2].any()


def test_pieces_have_halos_and_know_where_they_start(claim, mode):
    @claims.kernel(whole="weights", halo="u")
    def smooth(v, u, weights, first):
        for i in range(v.shape[0]):
            for j in range(v.shape[1]):
                near = weights[0] * u[i, j + 1] + weights[1] * u[i + 1, j + 2]
                v[i, j] = near + 1000 * (first[0] + i) + first[1] + j

    values = np.random.default_rng(2).integers(9, size=(20, 30)).astype(float)
    u, v = (claim.array(values, halo=1, periodic=True, split=1) for _ in "uv")
    u.exchange()
    smooth(v, u, np.array([2.0, 3.0]))
    near = 2 * np.roll(values, 1, 0) + 3 * np.roll(values, -1, 1)
    assert np.array_equal(v, near + 1000 * np.arange(20)[:, None] + np.arange(30))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="LLVM decides by the processor")
@pytest.mark.skipif(numba.version_info.short < (0, 57), reason="it vectorises no stencil")
def test_a_piece_with_gaps_between_its_rows_is_vectorised(claim):
    @claims.kernel(halo="u")
    def add(v, u):
        for i in range(v.shape[0]):
            for j in range(v.shape[1]):
                v[i, j] = u[i, j + 1] + u[i + 2, j + 1]

    add(*(claim.zeros((8, 8), halo=1) for _ in "vu"))
    assert re.search(r"fadd <\d+ x double>", claims._jit._kept[-1].library.get_llvm_str())


def increment(a):
    a += 1


def test_a_piece_can_write_only_its_own_elements(claim, mode):
    x, expected = claim.zeros((300, 9), halo=2), np.ones((300, 9))
    kernel = claims.kernel(increment)
    kernel(x)
    kernel(x[5:200, 3:6])
    expected[5:200, 3:6] = 2
    with pytest.raises((claims.CompileError, ValueError), match="read-only"):
        claims.kernel(increment, halo="a")(x)
    with pytest.raises(claims.CompileError, match="read-only"):
        claims.kernel(increment, halo="a", c="a[0] += 1;")(x)
    with pytest.raises(claims.Invalid, match="halo="):
        claims.kernel(lambda new, old: None, halo="old")(x, x)
    with pytest.raises(TypeError, match="halo="):
        claims.kernel(increment, halo="a")(expected)
    assert np.array_equal(x, expected)


def test_an_exception_keeps_its_type_and_message(claim, mode):
    @claims.kernel(types=["float64[:]", "float64"])
    def check(a, limit):
        for value in a:
            if value > limit:
                raise OverflowError("too large")

    x = claim.array(np.arange(100.0))
    with pytest.raises(OverflowError, match="too large"):
        check(x, 98)
    check(x, 99)
    with pytest.raises(TypeError, match=r"takes a as float64\[:\], not as float32\[:\]"):
        check(np.ones(3, np.float32), 1)


def test_a_body_in_c_works_with_and_without_a_claim():
    @claims.kernel(
        c="""for (int64_t i = 0; i < a_shape[0]; i++)
                 a[i * a_stride[0] + 1] = (first + i) * z + flag + small;"""
    )
    def number(a, first, z, flag, small):
        raise AssertionError

    def check():
        a = np.zeros((300, 4), complex)
        number(a[:, 1:], 1j, True, np.int8(-3))
        assert np.array_equal(a[:, 2], np.arange(300) * 1j - 2)
        with pytest.raises(ValueError, match="contiguous"):
            number(a[:, ::2], 1j, True, np.int8(-3))

    check()
    with claims.invade():
        check()


def test_a_kernel_that_travels_is_not_compiled_again(claim):
    kernel = claims.kernel(triad)
    assert claim.at(1, lambda same: same, kernel) is kernel
    packed = pickle.dumps(claims.kernel(triad))
    assert pickle.loads(packed) is pickle.loads(packed)


def test_options_that_would_abort_or_go_stale_are_refused():
    for option in "parallel", "cache":
        with pytest.raises(TypeError, match=option):
            claims.kernel(triad, **{option: True})


def test_what_cannot_be_compiled_is_reported_with_its_line():
    def unknown(a):
        a[0] = open("file")

    with pytest.raises(claims.CompileError, match=f"line {unknown.__code__.co_firstlineno + 1}"):
        claims.kernel(unknown)(np.ones(1))
    with pytest.raises(claims.CompileError, match=r"test_kernels.py:\d+:\d+: error: .*undeclared"):
        claims.kernel(c="a[0] = nothing;")(unknown)(np.ones(1))


def test_arguments_that_do_not_match_are_refused(claim, mode):
    kernel, ones = claims.kernel(triad), np.ones(10)
    x = claim.zeros(10)
    for args in (ones, ones, ones[1:]), (x, ones, ones), (x[1:], x[:-1], x[1:]), (1, 2, 3):
        with pytest.raises(claims.Invalid):
            kernel(*args)
    for bad in [1], "text", ones.astype(">f8"), ones.astype(object), np.ones([1] * 5):
        with pytest.raises(TypeError, match="argument 3"):
            kernel(ones, ones, bad)
