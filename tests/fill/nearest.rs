//! Copying the nearest valid cell.

use rasterkern::{
    Device, FillMethod, GeoTransform, Geometry, Grid, Point, ProximityOptions, Size, Surface,
};

use super::{Terrain, in_disc, options};
use crate::support::{Fixture, Folder, Outcome, Suite, assert_identical, read_cells};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(a_cell_gets_what_proximity_finds_in_the_whole_raster);
    suite.once(it_is_the_nearest_by_plain_search);
    suite.once(codes_stay_codes);
}

fn a_cell_gets_what_proximity_finds_in_the_whole_raster(device: &Device) -> Outcome {
    let terrain = Terrain::new(330, 290, |x, y, chance| {
        in_disc(x, y, [200, 150, 95]) || x < 20 || chance < 0.01
    });
    let valid = Vec::from_iter(terrain.cells.iter().map(|cell| u8::from(!cell.is_nan())));
    let transform = GeoTransform::north_up(Point::new(5.0, 65.0), 0.01, 0.01);
    for (geometry, max_distance) in [
        (Geometry::planar(20.0, 30.0), None),
        (Geometry::planar(1.0, 1.0), Some(40.0)),
        (Geometry { transform, surface: Surface::WGS84 }, None),
    ] {
        let (mut own, mut whole) = (options(FillMethod::Nearest), ProximityOptions::new(geometry));
        (own.geometry, own.max_distance) = (geometry, max_distance);
        (whole.nearest, whole.max_distance) = (true, max_distance);
        let found = rasterkern::proximity(
            &Grid::from_slice(&Device::cpu(), terrain.size, &valid)?,
            &whole,
        )?;
        let nearest = found.nearest.ok_or("it was asked for")?.into_vec()?;
        let expected = Vec::from_iter(
            nearest
                .into_iter()
                .map(|it| terrain.cells.get(it as usize).copied().unwrap_or(f32::NAN)),
        );
        assert_identical(&terrain.fill(device, &own)?.0, &expected);
    }
    Ok(())
}

fn it_is_the_nearest_by_plain_search() -> Outcome {
    let terrain = Terrain::new(70, 50, |x, y, chance| chance < 0.8 || in_disc(x, y, [50, 20, 22]));
    let mut options = options(FillMethod::Nearest);
    options.geometry = Geometry::planar(2.0, 3.0);
    let squared = |a: usize, b: usize| {
        (2 * (a % 70).abs_diff(b % 70)).pow(2) + (3 * (a / 70).abs_diff(b / 70)).pow(2)
    };
    let valid = Vec::from_iter((0..3500).filter(|&cell| !terrain.cells[cell].is_nan()));
    for (cell, value) in terrain.fill(&Device::cpu(), &options)?.0.into_iter().enumerate() {
        let least = valid.iter().map(|&other| squared(cell, other)).min();
        assert!(
            valid
                .iter()
                .any(|&other| terrain.cells[other] == value && Some(squared(cell, other)) == least)
        );
    }
    Ok(())
}

fn codes_stay_codes() -> Outcome {
    let folder = Folder::new();
    Fixture { nodata: Some(0.0), ..Fixture::new(Size::new(9, 1)) }
        .write(folder.path("in.tif"), &[0_u8, 1, 0, 0, 0, 0, 95, 0, 0])?;
    folder.run("fill in.tif --method nearest -o out.tif").succeeds();
    assert_eq!(read_cells::<u8>(folder.path("out.tif"))?, [1, 1, 1, 1, 95, 95, 95, 95, 95]);
    folder.run("fill in.tif --method nearest --enclosed-only -o same.tif").succeeds();
    assert_eq!(read_cells::<u8>(folder.path("same.tif"))?, [0, 1, 0, 0, 0, 0, 95, 0, 0]);

    for code in [300.0_f32, -5.0, 2.5, 0.0] {
        Fixture::new(Size::new(9, 1)).write(folder.path("other.tif"), &[code; 9])?;
        folder.refuses(
            "fill in.tif --method nearest --from other.tif -o new.tif",
            1,
            &[&format!("{code} is no valid Byte"), "--ot"],
        );
    }
    Ok(())
}
