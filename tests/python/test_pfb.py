import csv
import os
import struct
from pathlib import Path

import numpy as np
import pytest

import claims
from claims import pfb

pytestmark = pytest.mark.skipif(not hasattr(claims._core, "pfb_run"), reason="needs the demos")


def write(path, values):
    nz, ny, nx = values.shape
    header = struct.pack(
        ">3d3i3di9i", 10, 20, 0, nx, ny, nz, 2, 4, 1, 1, 0, 0, 0, nx, ny, nz, 0, 0, 0
    )
    path.write_bytes(header + np.nan_to_num(values, nan=pfb.NO_DATA).astype(">f8").tobytes())


@pytest.fixture
def series(tmp_path):
    values = np.random.default_rng(3).integers(-5, 5, (3, 4, 5, 6)).astype(float)
    values[:, 3, 0, 0] = np.nan
    for step, grid in zip((2, 9, 10), values, strict=True):
        write(tmp_path / f"press.{step}.pfb", grid)
    return pfb.open(tmp_path / "press.*.pfb"), values


def test_operations_agree_with_numpy(series):
    f, v = series
    missing = v * 0
    pairs = [
        (np.float64(2) * f - f / 4 + 1, 2 * v - v / 4 + 1),
        (1 - abs(-f).minimum(3), 1 - np.minimum(abs(v), 3)),
        ((f > 1) + 2 * (f <= f[0]), (v > 1) + 2 * (v <= v[0]) + missing),
        ((f == 0) + 2 * (f != f[0]), (v == 0) + 2 * (v != v[0]) + missing),
        (f.mean("x", "y", "z"), np.nanmean(v, (1, 2, 3))),
        (f.min("z", "y"), np.nanmin(v, (1, 2))),
        (f[1:, 2, ..., -3:], v[1:, 2, ..., -3:]),
        (f - f.mean("z"), v - np.nanmean(v, 1, keepdims=True)),
        (f.max("t", "x"), np.nanmax(v, (0, 3))),
        (f.where(f).fill(7), np.where(v > 0, v, 7)),
        (f * pfb.layers([1, 2, 3, 4]), v * np.arange(1, 5)[:, None, None]),
    ]
    for result, (field, expected) in zip(pfb.compute(*(f for f, _ in pairs)), pairs, strict=True):
        assert field.shape == expected.shape
        np.testing.assert_allclose(result, expected, atol=1e-14)
    assert (f.sum(), f.summary().missing) == (np.nansum(v), 3)
    assert [summary.max for summary in f.summaries()] == list(np.nanmax(v, (1, 2, 3)))


def test_xarray_gets_coordinates_and_files_get_values(series, claim, tmp_path):
    field, values = series
    labelled = field.mean("z").to_xarray()
    assert labelled.dims == ("t", "y", "x") and list(labelled.t) == [2, 9, 10]
    assert labelled.sel(t=9, y=26, x=11) == pytest.approx(values[1, :, 1, 0].mean())
    field[0].save(tmp_path / "copy.pfb")
    np.testing.assert_array_equal(pfb.open(tmp_path / "copy.pfb"), values[0])


def test_bad_input_names_its_cause(series, tmp_path):
    (tmp_path / "short.pfb").write_bytes(b"short")
    with pytest.raises(claims.Invalid, match="short.pfb"):
        pfb.open(tmp_path / "short.pfb")
    for name in "gone.pfb", "gone*.pfb":
        with pytest.raises(OSError, match="gone"):
            pfb.open(tmp_path / name)
    with pytest.raises(claims.Invalid):
        np.asarray(series[0] + series[0][..., 1:])
    with pytest.raises(claims.Invalid, match="no 'z'"):
        series[0].sum("z").sum("z")


def test_ctrl_c_ends_a_run_and_the_next_one_works(script, tmp_path):
    write(tmp_path / "ones.pfb", np.ones((16, 256, 512)))
    for step in range(3000):
        (tmp_path / f"step.{step}.pfb").symlink_to("ones.pfb")
    script(
        f"""
        import contextlib, os, signal, threading, claims
        from claims import pfb

        signal.signal(signal.SIGINT, signal.default_int_handler)
        one = pfb.open("{tmp_path}/ones.pfb")
        long = pfb.open("{tmp_path}/step.*.pfb")
        for _ in range(100):
            long = one / long
        run = claims._core.pfb_run

        def run_and_press(pipeline):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            with contextlib.suppress(KeyboardInterrupt):
                run(pipeline)
            run(pipeline)  # repeats the failure, and would do nothing after a whole run

        for scope in contextlib.nullcontext, claims.invade:
            with scope():
                claims._core.pfb_run = run_and_press
                with contextlib.suppress(KeyboardInterrupt):
                    long.sum()
                    raise AssertionError("it ran to its end")
                claims._core.pfb_run = run
                assert one.sum() == 16 * 256 * 512
        """
    )


def expected(name):
    if not os.environ.get("TEST_DATA_DIR"):
        pytest.skip("ParFlow's files need -Ddata_dir")
    folder = Path(os.environ["TEST_DATA_DIR"], "pfb")
    rows = list(csv.DictReader((folder / name).read_text().splitlines(), delimiter="\t"))
    assert rows
    return folder, rows


def test_parflow_s_files_have_the_expected_values():
    folder, rows = expected("expected.tsv")
    for row in rows:
        field = pfb.open(folder / row["file"], missing=[])
        assert field.shape == tuple(int(row[n]) for n in ("nz", "ny", "nx"))
        summary, mean = field.summary(), field.mean("z").to_numpy()
        found = summary.min, summary.max, summary.sum, mean[0, 0], mean[-1, -1], mean.sum()
        names = "min max sum meanz_first meanz_last meanz_sum".split()
        assert found == pytest.approx(tuple(float(row[name]) for name in names), rel=1e-12)


def test_hydrology_agrees_with_parflow_s_tools():
    folder, rows = expected("expected-hydrology.tsv")
    names = "press.00010 satur.00010 porosity specific_storage mask".split()
    p, s, porosity, storage, mask = (pfb.open(folder / f"LW_var_dz.out.{n}.pfb") for n in names)
    dz = [float(value) for value in rows[0]["dz_bottom_to_top"].split(",")]
    fields = {
        "subsurface_storage": pfb.subsurface_storage(p, s, porosity, storage, mask=mask, dz=dz),
        "surface_storage": pfb.surface_storage(p, mask=mask),
        "water_table_depth": pfb.water_table_depth(p, s, dz=dz),
    }
    for row in rows:
        v = fields[row["quantity"]].to_numpy()
        wanted = tuple(float(row[name]) for name in "min max sum first last".split())
        assert (v.min(), v.max(), v.sum(), v.flat[0], v.flat[-1]) == pytest.approx(
            wanted, rel=1e-12
        )
    volumes = pfb.evapotranspiration(p, dx=2, dy=3, dz=dz).to_numpy()
    np.testing.assert_allclose(volumes, np.asarray(p) * 6 * np.array(dz)[:, None, None])
