//! Safe kernels from file to file.

use kernels_gpu::SafeKernel;
use probes::safe::*;
use rasterkern::jobs::{Bands, DeviceChoice, Flow, KernelJob, KernelSummary};
use rasterkern::{CellType, Device, Error, Size};

use super::grids::ordered_sum;
use super::{PTX, checksums, random, waves};
use crate::support::{Fixture, Folder, Outcome, Suite, assert_cells, read_band};

/// Several windows each way, under [`SMALL`].
const SIZE: Size = Size::new(530, 290);
const SMALL: u64 = 4 << 20;
const TILED: &[&str] = &["TILED=YES", "COMPRESS=DEFLATE"];

pub fn register(suite: &mut Suite) {
    suite.on_each_device(windows_join_without_seams);
    suite.on_each_device(steps_reach_across_windows);
    suite.on_each_device(a_total_is_the_same_in_any_windows);
    suite.on_each_device(places_count_from_the_rasters_corner);
    suite.once(an_integer_takes_any_band_that_holds_it_exactly);
    suite.once(bands_are_picked_or_taken_in_turn);
    suite.once(parameters_are_set_from_text);
    suite.once(what_cannot_work_leaves_nothing);
    suite.once(a_run_of_many_steps_can_be_cancelled);
}

/// On a GPU, it is checked against the CPU too.
fn job<K: SafeKernel>(
    folder: &Folder,
    device: &Device,
    inputs: &str,
    outputs: &str,
) -> KernelJob<K> {
    let mut job = KernelJob::new(PTX, inputs.split_whitespace().map(|name| folder.path(name)));
    job.outputs = outputs.split_whitespace().map(|name| folder.path(name)).collect();
    (job.check, job.options.overwrite) = (device.is_gpu(), true);
    job.options.device = if device.is_gpu() { DeviceChoice::Gpu(0) } else { DeviceChoice::Cpu };
    job
}

fn run<K: SafeKernel>(job: &KernelJob<K>) -> rasterkern::Result<KernelSummary<K::Total>> {
    Ok(job.run(|_| Flow::Continue)?.summary)
}

/// A cap that leaves room for windows of one tile, whether or not they are computed twice.
fn small(device: &Device) -> Option<u64> {
    Some(if device.is_gpu() { 3 * SMALL } else { SMALL })
}

#[track_caller]
fn assert_holds<T: Copy + std::fmt::Debug + Into<f64>>(
    folder: &Folder,
    name: &str,
    expected: &[Option<T>],
) -> Outcome {
    let values = read_band(folder.path(name), 1)?.values;
    assert_cells(&values, expected, |a, e| e.map_or(a.is_nan(), |e| a == e.into()));
    Ok(())
}

fn with_voids(seed: u64) -> Vec<Option<i32>> {
    random(SIZE, seed, |it| Some(it.i32(0..200)).filter(|_| it.u16(..300) != 0))
}

fn write(
    folder: &Folder,
    name: &str,
    cells: &[Option<i32>],
    options: &'static [&'static str],
) -> Outcome {
    let stored = Vec::from_iter(cells.iter().map(|it| it.unwrap_or(-9999) as i16));
    Fixture { nodata: Some(-9999.0), options, ..Fixture::new(SIZE) }
        .write(folder.path(name), &stored)?;
    Ok(())
}

fn windows_join_without_seams(device: &Device) -> Outcome {
    let (folder, cells, extras) = (Folder::new(), with_voids(1), random(SIZE, 2, |it| it.u8(..)));
    Fixture { options: TILED, ..Fixture::new(SIZE) }.write(folder.path("extra.tif"), &extras)?;
    let whole = Vec::from_iter(cells.iter().map(|it| it.map(|it| it as u32)));
    for (options, memory) in [(TILED, small(device)), (&[], None)] {
        write(&folder, "in.tif", &cells, options)?;
        let mut integers = job::<side_7::Kernel>(&folder, device, "in.tif extra.tif", "7.tif");
        let mut floats = job::<side_5::Kernel>(&folder, device, "in.tif extra.tif", "5.tif");
        (integers.options.memory, floats.options.memory) = (memory, memory);
        run(&integers).and(run(&floats))?;
        assert_holds(&folder, "7.tif", &checksums(&whole, &extras, SIZE, 7))?;
        assert_holds(&folder, "5.tif", &checksums(&whole, &extras, SIZE, 5))?;
    }
    let [input, output] = ["in.tif", "7.tif"].map(|name| gdal::Dataset::open(folder.path(name)));
    let (input, output) = (input?, output?);
    assert_eq!(
        (output.geo_transform()?, output.projection()),
        (input.geo_transform()?, input.projection())
    );
    Ok(())
}

fn steps_reach_across_windows(device: &Device) -> Outcome {
    let (folder, state, drive) =
        (Folder::new(), [3, 4].map(with_voids), random(SIZE, 5, |it| it.u8(..)));
    write(&folder, "now.tif", &state[0], TILED)?;
    write(&folder, "before.tif", &state[1], TILED)?;
    Fixture { options: TILED, ..Fixture::new(SIZE) }.write(folder.path("drive.tif"), &drive)?;
    let mut job =
        job::<wave::Kernel>(&folder, device, "now.tif before.tif drive.tif", "a.tif b.tif");
    (job.steps, job.options.memory) = (3, small(device).map(|it| 2 * it));
    run(&job)?;
    let [now, before] = waves(state, &drive, SIZE, 3);
    assert_holds(&folder, "a.tif", &now).and(assert_holds(&folder, "b.tif", &before))
}

fn a_total_is_the_same_in_any_windows(device: &Device) -> Outcome {
    let (folder, cells, weights) = (Folder::new(), random(SIZE, 6, |it| it.f32()), with_voids(7));
    Fixture { options: TILED, ..Fixture::new(SIZE) }.write(folder.path("cells.tif"), &cells)?;
    write(&folder, "weights.tif", &weights, TILED)?;
    let terms = Vec::from_iter(
        cells
            .iter()
            .zip(&weights)
            .map(|(cell, weight)| weight.map_or(f32::NAN, |it| cell * it as f32)),
    );
    let (sum, count) = (ordered_sum(&terms, SIZE), weights.iter().flatten().count() as u64);
    for memory in [None, small(device).map(|it| it / 4)] {
        let mut statistics =
            job::<statistics::Kernel>(&folder, device, "cells.tif weights.tif", "");
        let mut histogram = job::<few_bins::Kernel>(&folder, device, "weights.tif", "");
        (statistics.options.memory, histogram.options.memory) = (memory, memory);
        let KernelSummary { totals, numbers, .. } = run(&statistics)?;
        assert_eq!(totals, [Some((sum, (0, 199), count))]);
        assert_eq!(numbers, [[sum.into(), 0.into(), 199.into(), count.into()]]);
        let counts =
            (0..50).map(|class| weights.iter().filter(|&&it| it == Some(class)).count() as u64);
        assert_eq!(run(&histogram)?.totals, [Vec::from_iter(counts)]);
    }
    Ok(())
}

fn places_count_from_the_rasters_corner(device: &Device) -> Outcome {
    let (folder, cells) = (Folder::new(), with_voids(8));
    write(&folder, "b.tif", &cells, TILED)?;
    Fixture { options: TILED, ..Fixture::new(SIZE) }
        .write(folder.path("one.tif"), &vec![1_u8; SIZE.cells()])?;
    let mut job = job::<mixed::Kernel>(
        &folder,
        device,
        "one.tif b.tif one.tif one.tif",
        "1.tif 2.tif 3.tif 4.tif",
    );
    (job.options.cell_type, job.options.memory) =
        (Some(CellType::Float64), small(device).map(|it| 2 * it));
    run(&job)?;
    assert_holds(
        &folder,
        "1.tif",
        &Vec::from_iter(cells.iter().map(|it| Some(it.unwrap_or(-7) + 2))),
    )?;
    assert_holds(&folder, "2.tif", &cells)?;
    assert_holds(
        &folder,
        "4.tif",
        &Vec::from_iter(
            (0..SIZE.cells()).map(|at| Some((at / SIZE.width * 1000 + at % SIZE.width) as u32)),
        ),
    )
}

fn an_integer_takes_any_band_that_holds_it_exactly() -> Outcome {
    let (folder, row) = (Folder::new(), Fixture::new(Size::new(3, 1)));
    let classify = || run(&job::<lookup::Kernel>(&folder, &Device::cpu(), "in.tif", "out.tif"));
    row.write(folder.path("in.tif"), &[1.0, f32::NAN, 0.0])?;
    classify()?;
    assert_holds(&folder, "out.tif", &[Some(2), None, Some(1)])?;
    Fixture { nodata: Some(-1.0), ..row }
        .write(folder.path("in.tif"), &[0_i32, -1, 2])?
        .rasterband(1)?
        .set_scale(0.5)?;
    classify()?;
    assert_holds(&folder, "out.tif", &[Some(1), None, Some(2)])?;
    for wrong in [0.5, 256.0, -1.0, f64::INFINITY] {
        row.write(folder.path("in.tif"), &[1.0, 1.0, wrong])?;
        let error = classify().expect_err("it does not fit").to_string();
        assert!(
            error.contains(&format!("to `class` as Byte: column 2 of row 0 is {wrong};")),
            "{error}"
        );
    }
    Ok(())
}

fn bands_are_picked_or_taken_in_turn() -> Outcome {
    let (folder, cpu, row) = (Folder::new(), Device::cpu(), Fixture::new(Size::new(2, 1)));
    row.write(folder.path("three.tif"), &[1_i16, 2, 30, 40, 500, 600])?;
    row.write(folder.path("one.tif"), &[1_i16, -1])?;
    let sums = |inputs, bands: &[usize], band| -> Outcome<Vec<f32>> {
        let mut job = job::<statistics::Kernel>(&folder, &cpu, inputs, "");
        (job.bands, job.options.band) = (bands.into(), band);
        Ok(run(&job)?.totals.iter().flatten().map(|total| total.0).collect())
    };
    assert_eq!(sums("three.tif", &[3, 1], None)?, [1700.0]);
    assert_eq!(sums("three.tif one.tif", &[2, 1], None)?, [-10.0]);
    assert_eq!(sums("one.tif three.tif", &[], Some(Bands::All))?, [-1.0, -10.0, -100.0]);
    assert!(sums("three.tif", &[1, 4], None).is_err_and(|it| it.to_string().contains("no band 4")));

    let mut job =
        job::<probes::timed::saxpy::Kernel>(&folder, &cpu, "one.tif three.tif", "out.tif");
    job.options.band = Some(Bands::All);
    run(&job)?;
    assert_eq!(read_band(folder.path("out.tif"), 3)?.values, [502.5, 597.5]);
    Ok(())
}

fn parameters_are_set_from_text() -> Outcome {
    let mut job = KernelJob::<lookup::Kernel>::new(PTX, ["in.tif"]);
    [("negate", "true"), ("values", "1.5, -2"), ("shift", "-3"), ("line", "2,1e3")]
        .into_iter()
        .try_for_each(|(name, value)| job.set(name, value))?;
    let lookup::Parameters { negate, values, shift, line, .. } = job.parameters;
    assert_eq!((negate, &*values, shift, line), (true, &[1.5, -2.0][..], -3, [2.0, 1e3]));
    let refusals = [
        ("sign", "1", "the kernel has negate, values, shift, line"),
        ("negate", "yes", "true or false"),
        ("shift", "128", "from -128 to 127"),
        ("values", "1e99", "that Float32 holds"),
        ("line", "1", "give 2 numbers"),
        ("values", "1,2,3,4,5,6,7,8,9", "at most 8"),
    ];
    for (name, value, remedy) in refusals {
        assert!(job.set(name, value).is_err_and(|it| it.to_string().contains(remedy)), "{name}");
    }
    Ok(())
}

fn what_cannot_work_leaves_nothing() -> Outcome {
    let (folder, cpu, row) = (Folder::new(), Device::cpu(), Fixture::new(Size::new(2, 1)));
    row.write(folder.path("in.tif"), &[0_u8, 1])?;
    Fixture::new(Size::new(3, 1)).write(folder.path("other.tif"), &[0_u8; 3])?;
    type Change = fn(&mut KernelJob<side_3::Kernel>);
    let cases: [(&str, &str, Change, &str); 6] = [
        ("in.tif", "out.tif", |_| {}, "reads 2 (cells, extra)"),
        ("in.tif in.tif", "", |_| {}, "writes 1"),
        ("in.tif other.tif", "out.tif", |_| {}, "not on the grid"),
        ("in.tif in.tif", "out.tif", |job| job.check = true, "needs a GPU"),
        ("in.tif in.tif", "out.tif", |job| job.bands = vec![1], "number of bands"),
        (
            "in.tif in.tif",
            "out.tif",
            |job| job.options.cell_type = Some(CellType::Byte),
            "does not fit Byte",
        ),
    ];
    for (inputs, outputs, change, words) in cases {
        let mut job = job(&folder, &cpu, inputs, outputs);
        change(&mut job);
        let error = run(&job).expect_err(words).to_string();
        assert!(error.contains(words), "{error}");
    }
    let mut clashing = job::<lookup::Kernel>(&folder, &cpu, "in.tif", "out.tif");
    (clashing.options.cell_type, clashing.options.nodata) = (Some(CellType::Byte), Some(2.into()));
    assert!(run(&clashing).is_err_and(|it| {
        it.to_string().contains("1 cell(s) do not fit, or equal its nodata of 2")
    }));
    assert_eq!(folder.names(), ["in.tif", "other.tif"]);
    Ok(())
}

fn a_run_of_many_steps_can_be_cancelled() -> Outcome {
    let folder = Folder::new();
    write(&folder, "in.tif", &with_voids(9), TILED)?;
    let mut job =
        job::<probes::timed::mean_3::Kernel>(&folder, &Device::cpu(), "in.tif", "out.tif");
    job.steps = u64::MAX;
    let mut events = 0..3;
    assert!(matches!(
        job.run(|_| events.next().map_or(Flow::Cancel, |_| Flow::Continue)),
        Err(Error::Cancelled { .. })
    ));
    assert_eq!(folder.names(), ["in.tif"]);
    Ok(())
}
