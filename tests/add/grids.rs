//! `rasterkern add`: which grids go together, and cutting them into windows.

use rasterkern::{Device, Size};

use crate::support::{Fixture, Folder, Outcome, Suite, assert_cells, read_band};

pub fn register(suite: &mut Suite) {
    suite.once(different_grids_are_refused_with_the_difference);
    suite.once(a_millionth_of_a_cell_is_no_difference);
    suite.on_each_device(extents_combine_whatever_the_windows);
}

fn at(size: Size, x: f64, y: f64, cell: f64) -> Fixture {
    Fixture { transform: Some([x, cell, 0.0, y, 0.0, -cell]), ..Fixture::new(size) }
}

fn different_grids_are_refused_with_the_difference() -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(100, 2));
    let base = at(size, 0.0, 0.0, 10.0);
    base.write(folder.path("a.tif"), &[1_u8; 200])?;
    for (other, extent, words) in [
        (at(size, 5000.0, 0.0, 10.0), "same", &["5000", "500 columns", "--extent"][..]),
        (at(size, 5000.0, 0.0, 10.0), "intersect", &["no cell in common"]),
        (at(size, 0.0, 0.2, 10.0), "union", &["0.02 rows", "do not line up"]),
        (at(size, 0.0, 0.0, 10.002), "same", &["10.002"]),
        (at(Size::new(50, 4), 0.0, 0.0, 10.0), "same", &["50 × 4", "100 × 2"]),
        (
            Fixture { transform: Some([0.0, 10.0, 0.0, -20.0, 0.0, 10.0]), ..base },
            "same",
            &["10 × 10", "10 × -10"],
        ),
        (Fixture { crs: Some("EPSG:32619"), ..base }, "same", &["32618", "32619"]),
        (Fixture { crs: None, ..base }, "same", &["no CRS"]),
    ] {
        other.write(folder.path("b.tif"), &[1_u8; 200])?;
        folder.refuses(&format!("add a.tif b.tif --extent {extent} -o out.tif"), 1, words);
    }
    Ok(())
}

fn a_millionth_of_a_cell_is_no_difference() -> Outcome {
    let (folder, size) = (Folder::new(), Size::new(2, 1));
    Fixture { crs: Some("EPSG:4326"), ..at(size, 7.0, 44.0, 0.1) }
        .write(folder.path("a.tif"), &[1_u8, 2])?;
    Fixture { crs: Some("OGC:CRS84"), ..at(size, 7.000_000_1, 44.0, 0.1) }
        .write(folder.path("b.tif"), &[10_u8, 20])?;
    folder.run("add a.tif b.tif -o out.tif").succeeds();
    assert_eq!(read_band(folder.path("out.tif"), 1)?.values, [11.0, 22.0]);
    Ok(())
}

/// Random rasters at random offsets, with blocks and memory that force many ragged windows.
fn extents_combine_whatever_the_windows(device: &Device) -> Outcome {
    let mut random = fastrand::Rng::with_seed(6);
    let layouts: [&[&str]; 3] =
        [&[], &["TILED=YES", "BLOCKXSIZE=48", "BLOCKYSIZE=32"], &["BLOCKYSIZE=70", "COMPRESS=LZW"]];
    let outputs = [
        "--co BLOCKXSIZE=16 --co BLOCKYSIZE=32",
        "--co TILED=NO --co BLOCKYSIZE=3",
        "--co BLOCKXSIZE=32 --co BLOCKYSIZE=16 --co COMPRESS=DEFLATE",
    ];
    for (round, (extent, skip)) in
        [("union", true), ("union", false), ("intersect", false)].into_iter().enumerate()
    {
        let folder = Folder::new();
        let mut rasters = Vec::new();
        for (index, options) in layouts.into_iter().enumerate() {
            let (left, top) = (random.usize(..60), random.usize(..60));
            let size = Size::new(random.usize(90..200), random.usize(90..200));
            let cells: Vec<i16> = (0..size.cells()).map(|_| random.i16(-9..9)).collect();
            let fixture =
                Fixture { nodata: Some(0.0), options, ..at(size, left as f64, -(top as f64), 1.0) };
            fixture.write(folder.path(&format!("{index}.tif")), &cells)?;
            rasters.push((left, top, size, cells));
        }
        let options = format!(
            "--extent {extent} {} {}",
            if skip { "--skip-nodata" } else { "" },
            outputs[round]
        );
        folder
            .run_on(device, &format!("add 0.tif 1.tif 2.tif 100 -o out.tif --memory 40K {options}"))
            .succeeds();

        let span = |edges: Vec<(usize, usize)>| {
            let combine = |a: (usize, usize), b: (usize, usize)| match extent {
                "union" => (a.0.min(b.0), a.1.max(b.1)),
                _ => (a.0.max(b.0), a.1.min(b.1)),
            };
            edges.into_iter().reduce(combine).map_or(0..0, |(start, end)| start..end)
        };
        let columns =
            span(rasters.iter().map(|(left, _, size, _)| (*left, left + size.width)).collect());
        let rows =
            span(rasters.iter().map(|(_, top, size, _)| (*top, top + size.height)).collect());
        let sum = |x: usize, y: usize| {
            let cell = |(left, top, size, cells): &(usize, usize, Size, Vec<i16>)| {
                let (x, y) =
                    (x.checked_sub(*left).filter(|&x| x < size.width)?, y.checked_sub(*top)?);
                cells
                    .get(y * size.width + x)
                    .filter(|&&cell| cell != 0)
                    .map(|&cell| f64::from(cell))
            };
            let present: Vec<f64> = rasters.iter().filter_map(cell).collect();
            (present.len() >= if skip { 1 } else { 3 }).then(|| present.iter().sum::<f64>() + 100.0)
        };
        let expected: Vec<_> =
            rows.clone().flat_map(|y| columns.clone().map(move |x| sum(x, y))).collect();
        assert_cells(&read_band(folder.path("out.tif"), 1)?.values, &expected, |a, e| {
            e.map_or(a.is_nan(), |e| a == e)
        });
        let transform = gdal::Dataset::open(folder.path("out.tif"))?.geo_transform()?;
        assert_eq!([transform[0], -transform[3]], [columns.start as f64, rows.start as f64]);
    }
    Ok(())
}
