import copy
import math
import pickle
import random

import numpy as np
import pytest

import claims


@pytest.mark.parametrize("split", [0, 1, (0, 2)])
def test_indexing_agrees_with_numpy(claim, split):
    chance = random.Random(1)

    def index(extent):
        ends = (chance.choice([None, chance.randint(-extent - 2, extent + 2)]) for _ in "ab")
        return chance.randrange(-extent, extent) if chance.random() < 0.3 else slice(*ends)

    model = np.arange(7 * 5 * 6, dtype=np.int32).reshape(7, 5, 6)
    x = claim.array(model, split=split, halo=1)
    for step in range(150):
        key = tuple(map(index, model.shape))[: chance.randint(1, 3)]
        assert np.array_equal(x[key], model[key]), key
        x[key] = model[key] = step if step % 2 else -model[key]
    assert np.array_equal(x, model) and np.array_equal(x[..., 2], model[..., 2])
    assert (x.sum(), x[1:].min(), x.max()) == (model.sum(), model[1:].min(), model.max())


def test_mistakes_are_refused(claim, tmp_path):
    x = claim.zeros((4, 4))
    for key in 4, (0, 0, 0), slice(None, None, 2):
        with pytest.raises(IndexError):
            x[key]
    with pytest.raises(ValueError, match="read-only"):
        x[0][0] = 1
    with pytest.raises(ValueError, match="broadcast"):
        x[...] = np.ones(3)
    with pytest.raises(claims.Invalid, match="slice"):
        x[1:][:].save(tmp_path / "x.npy")
    with pytest.raises(TypeError, match="no operators"):
        _ = x != 0
    for bad in (
        {"shape": -1},
        {"shape": [1] * 5},
        {"shape": 1, "dtype": str},
        {"shape": 1, "split": 1},
    ):
        with pytest.raises(claims.Invalid):
            claim.zeros(**bad)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8"])
def test_reductions_of_integers_have_numpy_s_value_and_type(claim, dtype):
    model = np.full((10, 3), np.iinfo(dtype).max // 30 if dtype == "i8" else np.iinfo(dtype).max)
    model = model.astype(dtype)
    x = claim.zeros(np.array(model.shape), dtype, halo=1)
    x[...] = model
    for key in ..., slice(2), slice(0):
        assert repr(np.sum(x[key])) == repr(model[key].sum())
        assert x[key].sum().dtype == model.sum().dtype
    assert np.array_equal(x.max(axis=1), model.max(axis=1))


def test_a_handle_goes_only_to_other_places(claim):
    x = claim.zeros(3)
    for handle in claim, x:
        for duplicate in pickle.dumps, copy.copy, copy.deepcopy:
            with pytest.raises(TypeError, match="cannot be copied or pickled"):
                duplicate(handle)
    assert claim.at(1, len, x) == 3


def test_a_part_is_no_copy_and_outlives_the_retreat():
    with claims.invade("cores(4)") as claim:
        x = claim.zeros(1 << 20)
        part = x.local(1)[1:]
        part[:] = 2
        assert x.first(1) == (1 << 19,) and x.sum() == 2 * len(part)
    del x
    part += 1
    assert part.sum() == 3 * len(part)


def test_a_part_keeps_its_array_from_moving(claim):
    x = claim.array(np.arange(1000.0), follow=True)
    part = x.local(1)
    with pytest.raises(claims.Busy):
        claim.reinvade("cores(1)")
    assert claim.places == 2 and part[0] == 500
    del part
    claim.reinvade("cores(1)")
    assert np.array_equal(x.local(), np.arange(1000.0))


def test_an_array_lives_as_long_as_its_views(claim):
    view = claim.array(np.arange(10))[2:]
    handle = claim.at(1, lambda same: same, view)
    assert handle.sum() == 44
    del view
    with pytest.raises(claims.Invalid):
        handle.sum()


def test_halos_sums_and_files(claim, tmp_path):
    values = np.random.default_rng(1).normal(size=100) * 1e10
    x = claim.array(values, halo=1, periodic=True)
    x.exchange()
    assert np.array_equal(x.local(0, halo=True), np.roll(values, 1)[:52])
    assert x.sum() == math.fsum(values) and x.dot(x) == math.fsum(values * values)
    claim.at(1, x.save, tmp_path / "x.npy")
    assert np.array_equal(np.load(tmp_path / "x.npy"), values)
    np.save(tmp_path / "y.npy", values.reshape(10, 10))
    assert np.array_equal(claim.load(tmp_path / "y.npy", split=1, halo=1), values.reshape(10, 10))
    with pytest.raises(OSError, match="gone.npy"):
        claim.load(tmp_path / "gone.npy")


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_a_fill_writes_just_its_box(claim, dtype):
    chance = random.Random(2)
    for shape, halo in ((4201,), 0), ((9, 2101), 1), ((40, 3), 0), ((5, 4, 3, 6), (0, 1, 0, 0)):
        model = np.zeros(shape, dtype)
        x = claim.zeros(shape, dtype, halo=halo)
        for step in range(1, 25):
            ends = (sorted(chance.sample(range(extent + 1), 2)) for extent in shape)
            key = tuple(slice(*pair) if chance.random() < 0.5 else slice(None) for pair in ends)
            x[key] = model[key] = step + 2j if dtype == "c16" else step % 7
            assert np.array_equal(x, model), key


def test_single_elements_are_numpy_s(claim):
    model = np.arange(35, dtype=np.float32).reshape(5, 7)
    x = claim.array(model, split=1)
    for key in (0, 0), (-1, -6), (np.int8(2), np.uint64(5)):
        x[1:, 1:][key] = model[1:, 1:][key] = 0.1
        assert type(x[key]) is np.float32 and x[1:, 1:][key] == np.float32(0.1)
    assert np.array_equal(x, model)
    for key in (5, 0), (0, -8), (1 << 70, 0), (-(1 << 70), 0):
        with pytest.raises(IndexError, match="outside"):
            x[key] = 1
    with pytest.raises(TypeError):
        x[np.arange(2), 0]


def test_narrow_integers_do_not_overflow_in_a_long_sum(claim):
    assert claim.array(np.full(10_001, 255, "u1")).sum() == 2_550_255


def test_large_arguments_and_results_are_copies(claim):
    values = np.arange(100_003)
    for result in claim.at(1, np.negative, values), *claim.everywhere(np.negative, values):
        assert np.array_equal(result, -values)
    claim.at(1, np.ndarray.fill, values, 0)
    assert values[-1] == 100_002
