//! Speckle, which is solved tile by tile.

use rasterkern::Device;

use super::{METHODS, ROUNDING, Terrain, in_disc, options};
use crate::support::{Folder, Outcome, Suite, assert_close, assert_identical};

pub fn register(suite: &mut Suite) {
    suite.once(tiles_agree_with_one_solve_of_the_whole);
    suite.once(a_cap_of_64_bytes_a_cell_is_enough);
    suite.on_gpu(it_is_the_same_on_a_gpu);
}

/// Speckle in the first 660 columns, with some larger voids on the seams of tiles. Beyond them is perhaps a wide void,
/// which has the whole solved at once.
fn speckle(share: f32, has_wide_void: bool) -> Terrain {
    let mut terrain = Terrain::new(740, 620, |x, y, chance| {
        x < 660 && (chance < share || in_disc(x % 160, y % 107, [0, 0, 9]))
    });
    let wide = (0..terrain.cells.len())
        .filter(|cell| has_wide_void && in_disc(cell % 740, cell / 740, [700, 300, 30]));
    wide.for_each(|cell| terrain.cells[cell] = f32::NAN);
    terrain
}

fn tiles_agree_with_one_solve_of_the_whole() -> Outcome {
    let left =
        |cells: Vec<f32>| Vec::from_iter(cells.chunks(740).flat_map(|row| &row[..660]).copied());
    for (share, method) in
        [0.5, 0.8].into_iter().flat_map(|share| METHODS.map(|method| (share, method)))
    {
        let mut exacting = options(method);
        exacting.tolerance = 1e-5;
        let exact = left(speckle(share, true).fill(&Device::cpu(), &exacting)?.0);
        let (tiled, report) = speckle(share, false).fill(&Device::cpu(), &options(method))?;
        assert!(report.error <= 0.01);
        assert_close(&left(tiled), &Vec::from_iter(exact.into_iter().map(f64::from)), |_| {
            report.error + 2.0 * ROUNDING
        });
    }
    Ok(())
}

fn it_is_the_same_on_a_gpu(gpu: &Device) -> Outcome {
    let (terrain, options) = (speckle(0.4, false), options(METHODS[1]));
    assert_identical(&terrain.fill(gpu, &options)?.0, &terrain.fill(&Device::cpu(), &options)?.0);
    Ok(())
}

fn a_cap_of_64_bytes_a_cell_is_enough() -> Outcome {
    let folder = Folder::new();
    Terrain::new(1500, 1500, |_, _, chance| chance < 0.5).write_integers(&folder, &[])?;
    // A quarter of the cap is GDAL's.
    let cap = 1500 * 1500 * 64 * 4 / 3;
    let report = folder
        .run(&format!("fill in.tif -o out.tif --method laplace --json --memory {}K", cap >> 10))
        .report();
    assert!(report["peak_memory"].as_u64() < Some(cap));
    assert_eq!((&report["batches"], &report["cells_left"]), (&1.into(), &0.into()));
    Ok(())
}
