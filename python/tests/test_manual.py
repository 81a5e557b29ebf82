"""The examples in the README, the manual and the docstrings."""

import doctest
import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

import rasterkern as rk
from support import CALLS, hills, require, with_voids

ROOT = Path(__file__).parents[2]
LISTINGS = {
    f"{page}-{number}": listing
    for page in ("README.md", "docs/python.md", "docs/dask.md")
    for number, listing in enumerate(
        re.findall(r"```py(?:thon|con)\n(.*?)```", (ROOT / page).read_text(), re.S)
    )
}


def run(text, name):
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert test.examples and doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("name", [*(name for name in CALLS if hasattr(rk, name)), "cost", None])
def test_docstrings(name):
    run((getattr(rk, name) if name else rk).__doc__, str(name))


@pytest.mark.parametrize("listing", LISTINGS.values(), ids=LISTINGS)
def test_listings(listing, tmp_path, monkeypatch):
    for module in ("cupy", "torch"):
        if module in listing and not importlib.util.find_spec(module):
            pytest.skip(f"{module} is not installed")
    monkeypatch.chdir(tmp_path)
    if "rioxarray" in listing:
        require("rioxarray", "zarr", "distributed")
        write_inputs()
    if listing.startswith(">>>"):
        run(listing, "the manual")
        return
    exec(listing, {"__name__": "__main__"})
    assert all(Path(name).exists() for name in re.findall(r'to_\w+\("(.*?)"', listing))


def write_inputs():
    import rasterio.shutil
    from affine import Affine

    heights = with_voids(np.maximum(hills((200, 300)) - 400, 0), -32768)
    place = {"crs": "EPSG:4326", "transform": Affine(0.001, 0, -124, 0, -0.001, 48)}
    with rasterio.open(
        "dem.tif", "w", "GTiff", 300, 200, 1, dtype="int16", nodata=-32768, **place
    ) as file:
        file.write(heights, 1)
    rasterio.shutil.copy("dem.tif", "mosaic.vrt", "VRT")
