//! The state that heat settles in.

use fastrand::Rng;
use rasterkern::{Device, Geometry, Grid, HeatOptions, Result, Size};

use super::command::folder_with;
use super::materials::{globe, rocks, slabs, total_heat};
use super::reference::Case;
use crate::support::{Fixture, Outcome, Suite, assert_close, assert_identical, read_band};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(two_slabs_have_the_profile_of_resistances_in_series);
    suite.on_each_device(high_contrasts_agree_with_elimination);
    suite.once(a_long_run_ends_there_on_the_globe);
    suite.once(a_region_without_a_source_settles_at_its_mean);
    suite.once(iterations_stay_few_at_a_contrast_of_a_million);
}

impl Case {
    fn settled(
        &self,
        device: &Device,
        rocks: Option<&[f32]>,
        geometry: Geometry,
        wrap: bool,
    ) -> Result<Vec<f32>> {
        let rocks = rocks.map(|rocks| Grid::from_slice(device, self.size, rocks)).transpose()?;
        let mut options = HeatOptions::steady(rocks.as_ref(), geometry);
        options.wrap = wrap;
        self.run(device, options)
    }

    /// By eliminating one cell after another from the network, which subtracts nothing. Cells that no source
    /// reaches come out as NaN.
    fn eliminated(&self, rocks: &[f32], wraps: bool) -> Vec<f64> {
        let (count, mut cells) = (self.size.cells(), self.naive(0, 0.25));
        let mut links = vec![vec![0.0; count]; count];
        for (cell, faces) in
            self.faces(rocks, wraps).into_iter().enumerate().filter(|it| self.is_free(it.0))
        {
            faces.into_iter().for_each(|(other, conductance)| links[cell][other] += conductance);
        }
        let free = Vec::from_iter((0..count).filter(|&cell| self.is_free(cell)));
        for (turn, &cell) in free.iter().enumerate() {
            links[cell][cell] = 0.0;
            let total: f64 = links[cell].iter().sum();
            let shares = Vec::from_iter(
                links[cell].iter().map(|it| it / total).enumerate().filter(|it| it.1 > 0.0),
            );
            for &later in &free[turn + 1..] {
                let through = std::mem::take(&mut links[later][cell]);
                shares
                    .iter()
                    .filter(|_| through > 0.0)
                    .for_each(|&(other, share)| links[later][other] += through * share);
            }
        }
        for &cell in free.iter().rev() {
            let linked = || links[cell].iter().enumerate().filter(|it| *it.1 > 0.0);
            cells[cell] = linked().map(|(other, it)| it * cells[other]).sum::<f64>()
                / linked().map(|it| it.1).sum::<f64>();
        }
        cells
    }
}

fn two_slabs_have_the_profile_of_resistances_in_series(device: &Device) -> Outcome {
    let (case, rocks, profile) = slabs();
    assert_close(
        &case.settled(device, Some(&rocks), Geometry::planar(1.0, 1.0), false)?,
        &profile,
        |_| 1e-5,
    );
    Ok(())
}

fn high_contrasts_agree_with_elimination(device: &Device) -> Outcome {
    let (size, mut random) = (Size::new(45, 31), Rng::with_seed(50));
    let pattern = |is_good: &mut dyn FnMut(usize, usize) -> bool| {
        Vec::from_iter(
            (0..size.cells()).map(|cell| if is_good(cell % 45, cell / 45) { 1e-3 } else { 1e-9 }),
        )
    };
    let grounds = [
        rocks(size, 1e6, &mut random),
        pattern(&mut |_, _| random.f32() < 0.5),
        pattern(&mut |x, y| (x / 4 + y / 4) % 2 == 0),
        // Islands that conduct, and walls one cell thick that all but do not.
        pattern(&mut |x, y| x % 9 > 4 && y % 7 > 2),
        pattern(&mut |x, y| x % 11 != 5 && y % 8 != 3),
    ];
    for (index, rocks) in grounds.iter().enumerate() {
        let (case, wraps) = (Case::random(size, 3, &mut random), index % 2 == 0);
        let result = case.settled(device, Some(rocks), Geometry::planar(2.0, 3.0), wraps)?;
        assert_identical(
            &result,
            &case.settled(&Device::cpu(), Some(rocks), Geometry::planar(2.0, 3.0), wraps)?,
        );
        let expected = case.eliminated(rocks, wraps);
        let reached = Vec::from_iter((0..size.cells()).filter(|&cell| !expected[cell].is_nan()));
        assert!(reached.len() > size.cells() * 9 / 10);
        let (result, expected): (Vec<_>, Vec<_>) =
            reached.into_iter().map(|cell| (result[cell], expected[cell])).unzip();
        assert_close(&result, &expected, |_| 2e-5);
    }
    Ok(())
}

fn a_long_run_ends_there_on_the_globe() -> Outcome {
    let size = Size::new(12, 6);
    let case = Case::random(size, 4, &mut Rng::with_seed(51));
    let mut options = HeatOptions::physical(1.0, 1e8, globe(size));
    options.wrap = true;
    let expected = Vec::from_iter(case.run(&Device::cpu(), options)?.into_iter().map(f64::from));
    assert_close(&case.settled(&Device::cpu(), None, globe(size), true)?, &expected, |_| 2e-5);
    Ok(())
}

fn a_region_without_a_source_settles_at_its_mean() -> Outcome {
    let size = Size::new(12, 6);
    let mut case = Case::of(size, |x, y| if x == 4 { f32::NAN } else { (y * y) as f32 });
    case.sources[0] = -7.0;
    let result = case.settled(&Device::cpu(), None, globe(size), false)?;
    let east = |cells: &[f32]| {
        Vec::from_iter(
            cells.iter().enumerate().map(|(cell, &it)| if cell % 12 > 4 { it } else { f32::NAN }),
        )
    };
    let mean = total_heat(size, &east(&case.start)) / total_heat(size, &east(&[1.0; 72]));
    let expected = [&[-7.0; 4][..], &[f64::NAN], &[mean; 7]].concat().repeat(6);
    assert_close(&result, &expected, |_| 1e-6);
    Ok(())
}

fn iterations_stay_few_at_a_contrast_of_a_million() -> Outcome {
    let (size, mut random) = (Size::new(300, 200), Rng::with_seed(52));
    let (case, rocks) = (Case::random(size, 5, &mut random), rocks(size, 1e6, &mut random));
    let folder = folder_with(&case, Fixture::new(size))?;
    Fixture::new(size).write(folder.path("rocks.tif"), &rocks)?;
    let line = "heat in.tif --sources held.tif --diffusivity rocks.tif --steady -o out.tif --json";
    let report = folder.run(line).report();
    assert!((5..60).contains(&report["iterations"].as_u64().unwrap_or(0)), "{report}");
    let expected =
        case.settled(&Device::cpu(), Some(&rocks), Geometry::planar(30.0, 30.0), false)?;
    assert_close(&expected, &read_band(folder.path("out.tif"), 1)?.values, |_| 0.0);
    folder.refuses(
        &format!("{line} --overwrite --memory 4M"),
        1,
        &["The steady state", "--memory"],
    );
    Ok(())
}
