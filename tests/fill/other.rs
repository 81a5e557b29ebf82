//! Filling from a second model.

use rasterkern::{Device, FillMethod, FillOptions, FillReport, Grid, Raster, Result, Size};

use super::{METHODS, ROUNDING, Terrain, in_disc, options};
use crate::support::{
    Fixture, Folder, Need, Outcome, Run, Suite, assert_close, assert_identical, public_raster,
    read_band,
};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(an_offset_and_a_tilt_come_back_as_the_truth);
    suite.on_each_device(what_both_lack_is_filled_as_before);
    suite.once(a_model_that_misses_the_rim_is_not_used);
    suite.once(files_give_the_library_s_values_in_any_memory);
    suite.needing(&[Need::Data, Need::Program("gdalwarp")], |suite| {
        suite.once(a_coarse_biased_model_halves_the_error)
    });
}

fn is_void(x: usize, y: usize) -> bool {
    in_disc(x, y, [30, 25, 14]) || in_disc(x, y, [70, 40, 6]) || (y == 8 && (50..80).contains(&x))
}

impl Terrain {
    /// Some ground whole, and with voids.
    fn truth_and_holed() -> [Self; 2] {
        let truth = Self::new(90, 60, |_, _, _| false);
        let holed = truth.changed(|x, y, cell| if is_void(x, y) { f32::NAN } else { cell });
        [truth, holed]
    }

    fn changed(&self, change: impl Fn(usize, usize, f32) -> f32) -> Self {
        let cells = self
            .cells
            .iter()
            .enumerate()
            .map(|(at, &cell)| change(at % self.size.width, at / self.size.width, cell));
        Self { size: self.size, cells: cells.collect() }
    }

    fn fill_from(
        &self,
        other: &Self,
        device: &Device,
        options: &FillOptions,
    ) -> Result<(Vec<f32>, FillReport)> {
        let [own, other] = [self, other].map(|it| Grid::from_slice(device, it.size, &it.cells));
        let (filled, report) = rasterkern::fill_from(&own?, &other?, options)?;
        Ok((filled.to_vec()?, report))
    }

    fn values(&self) -> Vec<f64> {
        self.cells.iter().copied().map(f64::from).collect()
    }
}

fn an_offset_and_a_tilt_come_back_as_the_truth(device: &Device) -> Outcome {
    let [truth, holed] = Terrain::truth_and_holed();
    let other = truth.changed(|x, y, cell| cell + 40.0 + 0.5 * x as f32 - 0.25 * y as f32);
    for method in METHODS {
        let (filled, report) = holed.fill_from(&other, device, &options(method))?;
        assert_close(&filled, &truth.values(), |_| 0.01 + 3.0 * ROUNDING);
        assert_eq!((report.voids, report.borrowed), (3, report.cells));
        assert_identical(&filled, &holed.fill_from(&other, &Device::cpu(), &options(method))?.0);
    }
    // Class codes are taken as they are.
    let (filled, _) = holed.fill_from(&other, device, &options(FillMethod::Nearest))?;
    assert_identical(
        &filled,
        &other
            .changed(|x, y, cell| if is_void(x, y) { cell } else { truth.cells[y * 90 + x] })
            .cells,
    );
    Ok(())
}

fn what_both_lack_is_filled_as_before(device: &Device) -> Outcome {
    // One of its own voids lies within a void, one across a rim, and one where only it lacks data.
    let lacks = |x, y| {
        in_disc(x, y, [27, 22, 4]) || in_disc(x, y, [44, 27, 5]) || in_disc(x, y, [9, 50, 4])
    };
    let [truth, holed] = Terrain::truth_and_holed();
    let other = truth.changed(|x, y, cell| if lacks(x, y) { f32::NAN } else { cell - 25.0 });
    let both =
        truth.changed(|x, y, cell| if lacks(x, y) && is_void(x, y) { f32::NAN } else { cell });
    for method in METHODS {
        let (filled, report) = holed.fill_from(&other, device, &options(method))?;
        let (expected, alone) = both.fill(device, &options(method))?;
        assert_close(&filled, &Terrain { cells: expected, size: both.size }.values(), |_| 0.03);
        assert_eq!(report.cells - report.borrowed, alone.cells);

        let mut near = options(method);
        near.max_distance = Some(3.0);
        let (fringe, limit) =
            (holed.fill_from(&other, device, &near)?.0, holed.fill(device, &near)?.0);
        let expected = Vec::from_iter(
            filled
                .iter()
                .zip(limit)
                .map(|(&cell, limit)| if limit.is_nan() { limit } else { cell }),
        );
        assert_identical(&fringe, &expected);
    }
    Ok(())
}

fn a_model_that_misses_the_rim_is_not_used() -> Outcome {
    let ([truth, holed], cpu) = (Terrain::truth_and_holed(), Device::cpu());
    let other = truth
        .changed(|x, y, cell| if in_disc(x, y, [30, 25, 8]) { cell + 500.0 } else { f32::NAN });
    let (filled, report) = holed.fill_from(&other, &cpu, &FillOptions::default())?;
    assert_identical(&filled, &holed.fill(&cpu, &FillOptions::default())?.0);
    assert_eq!(report.borrowed, 0);

    let undeclared = truth.changed(|x, y, cell| if (x, y) == (30, 25) { f32::MIN } else { cell });
    let error =
        holed.fill_from(&undeclared, &cpu, &FillOptions::default()).expect_err("it is refused");
    assert!(error.to_string().contains("column 30, row 25, of the second model"), "{error}");
    Ok(())
}

fn files_give_the_library_s_values_in_any_memory() -> Outcome {
    let holed = Terrain::new(700, 900, |x, y, _| in_disc(x % 230, y % 300, [110, 250, 40]));
    let other = Terrain::new(700, 900, |x, y, _| x > 600 || in_disc(x, y, [120, 250, 9]))
        .changed(|_, y, cell| cell + 0.01 * y as f32);
    let (folder, fixture) = (Folder::new(), Fixture::new(holed.size));
    fixture.write(folder.path("in.tif"), &holed.cells)?;
    fixture.write(folder.path("other.tif"), &other.cells)?;
    let (expected, library) = holed.fill_from(&other, &Device::cpu(), &FillOptions::default())?;
    for (memory, least_batches) in [("1G", 1), ("3M", 2)] {
        let report = folder
            .run(&format!(
                "fill in.tif --from other.tif -o out.tif --overwrite --json --memory {memory}"
            ))
            .report();
        assert_eq!(report["cells_borrowed"], library.borrowed);
        assert!(report["batches"].as_u64() >= Some(least_batches));
        assert_close(&expected, &read_band(folder.path("out.tif"), 1)?.values, |_| 0.03);
    }

    let elsewhere = Some([400_000.0, 90.0, 0.0, 4_900_000.0, 0.0, -90.0]);
    Fixture { transform: elsewhere, ..fixture }.write(folder.path("far.tif"), &other.cells)?;
    fixture.write(folder.path("bands.tif"), &other.cells.repeat(2))?;
    fixture.write(folder.path("empty.tif"), &other.changed(|_, _, _| f32::NAN).cells)?;
    folder.refuses("fill in.tif --from far.tif -o new.tif", 1, &["far.tif", "--resample"]);
    folder.refuses("fill in.tif --from bands.tif -o new.tif", 2, &["2 bands"]);
    folder.run("fill in.tif --from empty.tif -o new.tif").warns(&["empty.tif", "nothing is taken"]);
    for (name, unit) in [("in", "m"), ("other", "ft")] {
        let band = format!(
            r#"<PAMDataset><PAMRasterBand band="1"><UnitType>{unit}</UnitType></PAMRasterBand></PAMDataset>"#
        );
        std::fs::write(folder.path(&format!("{name}.tif.aux.xml")), band)?;
    }
    folder.run("fill in.tif --from other.tif -o feet.tif").warns(&["other.tif is in ft"]);
    Ok(())
}

fn a_coarse_biased_model_halves_the_error() -> Outcome {
    let folder = Folder::new();
    let raster = Raster::open(public_raster("N44W072.hgt"))?;
    let truth = Terrain { size: raster.size(), cells: raster.read(&Device::cpu(), 1)?.into_vec()? };
    let is_hole = |x: usize, y: usize| in_disc(x % 60, y % 60, [30, 30, 8]);
    let step = 1.0 / 1200.0;
    let transform = Some([-72.0 - step / 2.0, step, 0.0, 45.0 + step / 2.0, 0.0, -step]);
    let fixture = Fixture {
        transform,
        crs: Some("EPSG:4326"),
        nodata: Some(f64::NAN),
        ..Fixture::new(Size::new(1201, 1201))
    };
    fixture.write(
        folder.path("in.tif"),
        &truth.changed(|x, y, cell| if is_hole(x, y) { f32::NAN } else { cell }).cells,
    )?;
    fixture.write(
        folder.path("biased.tif"),
        &truth.changed(|x, _, cell| cell + 15.0 + 0.01 * x as f32).cells,
    )?;
    Run::of(&mut folder.program("gdalwarp", "-r average -ts 400 400 biased.tif coarse.tif"))
        .succeeds();
    let error = |options: &str| -> Outcome<f64> {
        folder.run(&format!("fill in.tif -o out.tif --overwrite {options}")).succeeds();
        let errors = read_band(folder.path("out.tif"), 1)?
            .values
            .into_iter()
            .zip(truth.values())
            .map(|(a, b)| (a - b).powi(2));
        Ok(errors.filter(|it| !it.is_nan()).sum::<f64>().sqrt())
    };
    assert!(error("--from coarse.tif --resample cubic")? < error("")? / 2.0);
    Ok(())
}
