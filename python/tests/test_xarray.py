"""DataArrays and Datasets, against the command line on the same files."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rasterkern as rk
from support import hills, require, with_voids

require("xarray", "rioxarray", "netCDF4", "dask")
import rasterio  # noqa: E402
import rioxarray  # noqa: E402
import xarray as xr  # noqa: E402
from affine import Affine  # noqa: E402

HEIGHTS = with_voids(hills((60, 84)), -32768)
GRIDS = {
    "UTM": ("EPSG:32618", Affine(30, 0, 500_007.3, 0, -20, 4_900_001.1)),
    "feet": ("EPSG:2263", Affine(10, 0, 1e6, 0, -10, 2e5)),
    "degrees": ("EPSG:4326", Affine(1 / 1200, 0, -72 - 1 / 2400, 0, -1 / 1200, 45 + 1 / 2400)),
    "grads": ("EPSG:4807", Affine(0.01, 0, 1, 0, -0.01, 52)),
    "south-up": ("EPSG:32618", Affine(30, 0, 5e5, 0, 30, 4.9e6)),
    "rotated": (
        "EPSG:32618",
        Affine.translation(5e5, 4.9e6) @ Affine.rotation(25) @ Affine.scale(30, -30),
    ),
}
COMMANDS = {
    "add {} 1000": lambda dem: dem.rk.add(1000),
    "calc slope(a)+a[-1,2]*area()+row()+y() a={}": lambda dem: dem.rk.calc(
        "slope(a) + a[-1, 2] * area() + row() + y()"
    ),
    "distance {} --keep-nodata": lambda dem: dem.rk.distance(keep_nodata=True),
    "distance {} --slant --origin-elevation 9": lambda dem: dem.rk.distance(
        slant=True, origin_elevation=9
    ),
    "proximity {} --target-values 900,1200": lambda dem: dem.rk.proximity(
        target_values=[900, 1200]
    ),
    "heat {} --steps 20": lambda dem: dem.rk.heat(steps=20),
    "heat {} --diffusivity 1 --time 500": lambda dem: dem.rk.heat(diffusivity=1, time=500),
    "fill {} --ot Float32": lambda dem: dem.rk.fill(dtype="float32"),
    "heat {} --diffusivity {} --time 0.1": lambda dem: dem.rk.heat(diffusivity=dem, time=0.1),
    "heat {} --steady": lambda dem: dem.rk.heat(steady=True),
    "fill {} --method nearest --ot Float32": lambda dem: dem.rk.fill(
        method="nearest", dtype="float32"
    ),
    "slope {}": lambda dem: dem.rk.slope(),
    "aspect {}": lambda dem: dem.rk.aspect(),
    "hillshade {} --azimuth 100 --z-factor 2": lambda dem: dem.rk.hillshade(
        azimuth=100, z_factor=2
    ),
}
for_each_command = pytest.mark.parametrize(("line", "call"), COMMANDS.items(), ids=COMMANDS)


def write(path, crs, transform, scale=1):
    profile = {"width": 84, "height": 60, "count": 1, "dtype": "int16", "nodata": -32768}
    with rasterio.open(path, "w", crs=crs, transform=transform, **profile) as file:
        file.write(HEIGHTS, 1)
        file.scales = [scale]
    return path


def read(path):
    """The values, and where they are."""
    with rasterio.open(path) as file:
        values = file.read(masked=True).astype(float).filled(np.nan) * file.scales[0]
        return values, file.crs, file.transform


def check(line, source, result, folder):
    """A result, as rioxarray writes it, is what a command makes of `source`."""
    if not (program := os.environ.get("RASTERKERN_BIN")):
        pytest.skip("RASTERKERN_BIN does not name the binary")
    words = [word.replace("{}", str(source)) for word in line.split()]
    subprocess.run([program, *words, "-q", "--overwrite", "-o", folder / "theirs.tif"], check=True)
    result.rio.to_raster(folder / "ours.tif")
    (ours, crs, transform), theirs = read(folder / "ours.tif"), read(folder / "theirs.tif")
    np.testing.assert_array_equal(ours, theirs[0])
    assert crs == theirs[1] and transform.almost_equals(theirs[2], 1e-9)


@pytest.fixture
def dem(tmp_path):
    return rioxarray.open_rasterio(write(tmp_path / "dem.tif", *GRIDS["UTM"]))


@pytest.mark.filterwarnings("ignore:The elevations are taken")
@for_each_command
@pytest.mark.parametrize("grid", GRIDS)
def test_geotiffs_give_the_command_lines_result(grid, line, call, tmp_path):
    path = write(tmp_path / "dem.tif", *GRIDS[grid])
    for masked in (False, True):
        check(line, path, call(rioxarray.open_rasterio(path, masked=masked)), tmp_path)


@for_each_command
def test_scaled_bands_and_chunks(line, call, tmp_path):
    path = write(tmp_path / "dem.tif", *GRIDS["degrees"], scale=2)
    check(line, path, call(rioxarray.open_rasterio(path)), tmp_path)
    if not line.startswith("fill"):
        check(line, path, call(rioxarray.open_rasterio(path, chunks={"x": 40, "y": 33})), tmp_path)


def test_integers_keep_their_type_scale_and_nodata(tmp_path):
    path = write(tmp_path / "dem.tif", *GRIDS["UTM"], scale=0.5)
    whole = rioxarray.open_rasterio(path).rk.fill(enclosed_only=True)
    assert (whole.dtype, whole.rio.nodata, whole.scale_factor) == (np.int16, -32768, 0.5)
    check("fill {} --enclosed-only", path, whole, tmp_path)


@pytest.mark.parametrize("grid", ["UTM", "degrees", "grads"])
def test_an_origin_in_degrees(grid, tmp_path):
    path, lon, lat = (
        write(tmp_path / "dem.tif", *GRIDS[grid]),
        *{"UTM": (-74.99, 44.24), "degrees": (-71.98, 44.99), "grads": (1, 46.5)}[grid],
    )
    result = rioxarray.open_rasterio(path).rk.distance(from_lonlat=(lon, lat))
    check(f"distance {{}} --from-lonlat={lon},{lat}", path, result, tmp_path)


@pytest.mark.parametrize("grid", ["UTM", "degrees", "south-up", "rotated"])
def test_costs_are_the_command_lines(grid, tmp_path):
    dem = rioxarray.open_rasterio(path := write(tmp_path / "dem.tif", *GRIDS[grid]))
    result = dem.rk.cost(from_cell=(20, 9), elevation=dem, walk=True)
    check("cost {} --from-cell 20,9 --elevation {} --walk", path, result, tmp_path)


@for_each_command
def test_netcdf_with_rising_latitudes(line, call, tmp_path):
    lat = xr.Variable("lat", 40 + np.arange(60) / 8, {"units": "degrees_north"})
    lon = xr.Variable("lon", 3 + np.arange(84) / 8, {"units": "degrees_east"})
    heights = xr.DataArray(
        HEIGHTS, {"lat": lat, "lon": lon}, attrs={"_FillValue": np.int16(-32768)}
    )
    heights.to_dataset(name="dem").to_netcdf(tmp_path / "dem.nc")
    with xr.open_dataset(tmp_path / "dem.nc") as dataset:
        result = call(dataset.dem)
        if not line.startswith("calc"):
            xr.testing.assert_equal(call(dataset).dem, result)
        np.testing.assert_array_equal(result.lat, dataset.lat)
    check(
        line,
        tmp_path / "dem.nc",
        result.sortby("lat", ascending=False).rio.write_transform(
            Affine(1 / 8, 0, 3 - 1 / 16, 0, -1 / 8, 47.5 - 1 / 16)
        ),
        tmp_path,
    )
    result.rio.to_raster(tmp_path / "rising.tif")
    assert read(tmp_path / "rising.tif")[2] == Affine(1 / 8, 0, 3 - 1 / 16, 0, 1 / 8, 40 - 1 / 16)
    result.to_netcdf(tmp_path / "again.nc")
    check(line, tmp_path / "dem.nc", call(rioxarray.open_rasterio(tmp_path / "dem.nc")), tmp_path)


@pytest.mark.parametrize(
    "name", ["N44W072.hgt", "storml_elev_orig.tif", "epsg_2853_with_us_feet.tif"]
)
@pytest.mark.parametrize("line", ["distance {} --keep-nodata", "heat {} --steps 20"])
def test_real_rasters(name, line, tmp_path):
    path = Path(os.environ.get("RASTERKERN_TEST_DATA", ""), name)
    if not path.exists():
        pytest.skip(f"RASTERKERN_TEST_DATA has no {name}")
    check(line, path, COMMANDS[line](rioxarray.open_rasterio(path)), tmp_path)


@pytest.mark.parametrize("call", COMMANDS.values(), ids=COMMANDS)
def test_sorting_and_transposing_change_nothing(call, dem):
    turned = call(dem.transpose("x", "band", "y").sortby("y").sortby("x", ascending=False))
    assert turned.dims == ("band", "y", "x")
    xr.testing.assert_equal(turned.sortby("x").sortby("y", ascending=False), call(dem))


@pytest.mark.parametrize("grid", ["UTM", "rotated"])
def test_a_slice_with_a_step_has_larger_cells(grid, tmp_path):
    crs, transform = GRIDS[grid]
    dem = rioxarray.open_rasterio(write(tmp_path / "dem.tif", crs, transform))
    metres = dem[0, 5::3, 2::2].rk.distance(from_cell=(0, 0))
    expected = transform @ Affine.translation(1.5, 4) @ Affine.scale(2, 3)
    sides = np.hypot(expected.a, expected.d), np.hypot(expected.b, expected.e)
    np.testing.assert_allclose([metres[0, 1], metres[1, 0]], sides, rtol=1e-6)
    metres.rio.to_raster(tmp_path / "out.tif")
    assert read(tmp_path / "out.tif")[2].almost_equals(expected)
    assert dem.spatial_ref.GeoTransform != metres.spatial_ref.GeoTransform


def test_a_distance_inherits_nothing_of_the_values(dem):
    dem.attrs |= {"units": "ft", "scale_factor": 0.5, "STATISTICS_MEAN": 3, "source": "survey"}
    before = dem.copy(deep=True)
    metres, values, bearings = dem.rk.proximity(
        target_values=[450], nearest_value=True, direction=True
    )
    assert (metres.name, metres.attrs) == ("distance", {"AREA_OR_POINT": "Area", "units": "metre"})
    assert np.isnan(metres.rio.nodata) and bearings.units == "degree"
    assert (values == 900).all() and (values.scale_factor, values.source) == (0.5, "survey")
    assert dem.rk.heat().attrs.keys() == {"AREA_OR_POINT", "units", "source"}
    xr.testing.assert_identical(dem, before)


def test_arrays_that_go_together_must_share_a_grid(dem):
    flat, twice = dem.squeeze(drop=True), rk.add(dem, dem)
    xr.testing.assert_equal(rk.add(dem, flat.sortby("y").T), twice)
    xr.testing.assert_equal(rk.add(dem, HEIGHTS, nodata=-32768), twice)
    years = xr.concat([flat, flat], "year")
    np.testing.assert_array_equal(rk.add(dem, years)[1], twice[0])
    np.testing.assert_array_equal(rk.heat(years, sources=dem)[1], rk.heat(flat, steps=0))
    for other, words in [
        (dem.assign_coords(x=dem.x + 15), "line up"),
        (dem[:, 1:], "line up"),
        (dem.rio.write_crs(32619), "zone 19"),
    ]:
        with pytest.raises(ValueError, match=words):
            rk.add(dem, other)


def test_a_second_nodata_is_missing_too(dem):
    assert (dem.rk.heat(steps=0, nodata=900).isnull() == dem.isin([900, -32768])).all()


def test_doubtful_grids_are_explained(dem, tmp_path):
    uneven = dem.isel(x=[0, 1, 2, 4, 8])
    with pytest.raises(ValueError, match="evenly spaced"):
        uneven.rk.distance()
    assert uneven.rk.distance(cell_size=7, from_cell=(0, 0))[0, 0, 4] == 28
    assert uneven.rk.heat().shape == rk.add(uneven, uneven).shape
    dem.to_dataset(name="dem").to_netcdf(tmp_path / "dem.nc")
    with xr.open_dataset(tmp_path / "dem.nc") as dataset:
        assert dataset.rk.distance().dem.rio.crs == dem.rio.crs
    lost = dem.drop_vars("spatial_ref").assign_attrs(grid_mapping="spatial_ref")
    with pytest.warns(rk.RasterWarning, match="decode_coords"):
        lost.rk.distance()


@pytest.mark.filterwarnings("ignore:The raster has no geotransform", "ignore:.*georeferenc")
@pytest.mark.parametrize("has_control_points", [False, True])
def test_an_image_without_a_geotransform_counts_cells(has_control_points, tmp_path):
    corners = [(0, 0, 5, 50), (0, 84, 6, 50), (60, 0, 5, 49)]
    points = [rasterio.control.GroundControlPoint(*corner) for corner in corners]
    place = {"gcps": points, "crs": "EPSG:4326"} if has_control_points else {}
    with rasterio.open(
        tmp_path / "scan.tif", "w", "GTiff", 84, 60, 1, dtype="uint8", **place
    ) as file:
        file.write(np.eye(60, 84, 83, "u1"), 1)
    metres, bearings = rioxarray.open_rasterio(tmp_path / "scan.tif").rk.proximity(direction=True)
    assert (metres[0, 9, 83], bearings[0, 9, 83], "units" in metres.attrs) == (9, 0, False)


def test_what_arithmetic_leaves_of_the_labels_does_not_mislead(tmp_path):
    path = write(tmp_path / "dem.tif", *GRIDS["south-up"], scale=0.5)
    dem, masked = (rioxarray.open_rasterio(path, masked=it) for it in (False, True))
    xr.testing.assert_equal(rk.distance(dem * 1), rk.distance(dem))
    assert rk.heat(dem > 900, steps=0).max() == 1
    assert rk.add(masked.copy(data=0 * masked.data - 32768), 0).max() == -16384
    lazy = rk.add(masked, -masked.chunk().mean())
    assert lazy.chunks and abs(lazy.mean().compute()) < 1e-3


def test_other_coordinates_and_units():
    km = {"units": "km"}
    coords = {"y": ("y", [5000.0, 4999], km), "x": ("x", [500.0, 501], km)}
    cells = xr.DataArray([[1, 0], [0, 0]], coords, ("y", "x")).rio.write_crs(32633)
    cells = cells.assign_coords(xc=(cells.dims, np.eye(2)), yc=(cells.dims, np.eye(2)))
    assert cells.rk.proximity()[0, 1] == 1000
    np.testing.assert_allclose(cells.rk.distance(from_lonlat=(15, 45.153477))[0], [0, 1000], atol=1)
    oblong = cells.rk.distance(origin=(500, 5000), cell_size=(3, 4))
    assert oblong.values.tolist() == [[0, 3], [4, 5]]


@pytest.mark.parametrize("chunks", [None, 40])
def test_frames_get_a_dimension(chunks, tmp_path):
    dem = rioxarray.open_rasterio(write(tmp_path / "in.tif", *GRIDS["south-up"]), chunks=chunks)
    frames = dem.rk.heat(steps=10, frames=4)
    assert frames.dims == ("step", *dem.dims) and frames.step.values.tolist() == [2, 5, 7, 10]
    xr.testing.assert_identical(frames.sel(step=5, drop=True), dem.rk.heat(steps=5))
    elapsed = dem.rk.heat(diffusivity=1, time=3600, frames=2).elapsed
    assert elapsed.values.tolist() == [1800, 3600] and elapsed.units == "s"
    with pytest.raises(ValueError, match="'step' already"):
        frames.rk.heat(frames=2)
