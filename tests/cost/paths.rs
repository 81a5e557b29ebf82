//! Least-cost paths, walked in small steps.

use gdal::Dataset;
use gdal::vector::LayerAccess;
use rasterkern::Size;

use super::{cells, rough};
use crate::support::{Fixture, Folder, Need, Outcome, Suite, read_band};

pub fn register(suite: &mut Suite) {
    suite.once(paths_go_round_barriers_and_through_marshes);
    suite
        .needing(&[Need::Data], |suite| suite.once(paths_cost_what_the_raster_says_on_real_slopes));
}

/// Checks the paths from a spread of cells to the first. Returns the most by which a sum along one is off.
fn worst_error(size: Size, friction: &[f32], method: &str) -> Outcome<f64> {
    let folder = Folder::new();
    Fixture::new(size).write(folder.path("in.tif"), friction)?;
    let ends = Vec::from_iter(
        (1..size.cells()).step_by(size.cells() / 200 + 1).filter(|&it| !friction[it].is_nan()),
    );
    let to = String::from_iter(
        ends.iter().map(|it| format!(" --to-cell {},{}", it % size.width, it / size.width)),
    );
    folder
        .run(&format!(
            "cost in.tif --from-cell 0,0 --method {method} {to} --path paths.gpkg -o out.tif"
        ))
        .succeeds_without_warning();
    let (costs, paths, mut worst) = (
        read_band(folder.path("out.tif"), 1)?.values,
        Dataset::open(folder.path("paths.gpkg"))?,
        0.0_f64,
    );
    assert_eq!(paths.layer(0)?.spatial_ref().ok_or("no CRS")?.auth_code()?, 32618);
    assert_eq!(paths.layer(0)?.feature_count(), ends.len() as u64);
    for (feature, &end) in paths.layer(0)?.features().zip(&ends) {
        let mut points = Vec::new();
        feature.geometry().ok_or("no line")?.get_points(&mut points);
        let vertices = Vec::from_iter(
            points.iter().map(|(x, y, _)| [(x - 500_000.0) / 30.0, (4_900_000.0 - y) / 30.0]),
        );
        assert_eq!(
            [vertices[0], vertices[vertices.len() - 1]],
            [[(end % size.width) as f64 + 0.5, (end / size.width) as f64 + 0.5], [0.5; 2]]
        );
        assert!(
            vertices.iter().enumerate().all(|(index, it)| !vertices[..index].contains(it)),
            "a loop"
        );
        let (mut sum, mut length) = (0.0, 0.0);
        for pair in vertices.windows(2) {
            const STEPS: u32 = 1680;
            let metres = 30.0 * (pair[1][0] - pair[0][0]).hypot(pair[1][1] - pair[0][1]);
            for step in 0..STEPS {
                let [x, y] = [0, 1].map(|axis| {
                    pair[0][axis]
                        + (pair[1][axis] - pair[0][axis]) * (f64::from(step) + 0.5)
                            / f64::from(STEPS)
                });
                sum += f64::from(friction[y as usize * size.width + x as usize]) * metres
                    / f64::from(STEPS);
            }
            length += metres;
        }
        assert!(!sum.is_nan(), "the path from {end} crosses a barrier");
        assert_eq!(feature.field_as_double(1)?.map(|it| it as f32), Some(costs[end] as f32));
        assert!((feature.field_as_double(2)?.ok_or("no length")? - length).abs() < 1e-6);
        worst = worst.max((sum - costs[end]).abs() / costs[end].max(1e-9));
    }
    println!("{method}: {worst:.4}");
    Ok(worst)
}

fn paths_go_round_barriers_and_through_marshes() -> Outcome {
    let size = Size::new(150, 110);
    let walled = cells(size, |[x, y]| if x + y == 90 && y > 5 { f32::NAN } else { 1.0 });
    for friction in [rough(size, 1), walled, vec![0.0; size.cells()]] {
        assert!(
            worst_error(size, &friction, "smooth")? < 0.02
                && worst_error(size, &friction, "graph")? < 1e-5
        );
    }
    Ok(())
}

fn paths_cost_what_the_raster_says_on_real_slopes() -> Outcome {
    let folder = Folder::new();
    folder.link_public("N44W072.hgt");
    folder.run("calc «1 + slope(a)» a=N44W072.hgt -o friction.tif").succeeds();
    let friction = Vec::from_iter(
        read_band(folder.path("friction.tif"), 1)?.values.into_iter().map(|it| it as f32),
    );
    assert!(worst_error(Size::new(1201, 1201), &friction, "smooth")? < 0.02);
    Ok(())
}
