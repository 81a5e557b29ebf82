//! Safe kernels on grids.

use kernels_gpu::{Cell, SafeKernel, Table};
use probes::safe::*;
use rasterkern::{
    Device, Error, GeoTransform, Geometry, Grid, KernelCall, Point, Ptx, Size, Surface, View,
    ViewMut,
};

use super::{PTX, checksums, random, waves};
use crate::support::{Outcome, Suite, assert_cells, assert_close, assert_identical};

/// The last has whole tiles of every shape, with their rims.
const SIZES: [Size; 5] =
    [Size::new(1, 1), Size::new(1, 70), Size::new(301, 1), Size::new(17, 17), Size::new(531, 83)];

pub fn register(suite: &mut Suite) {
    suite.on_each_device(cells_of_every_width_reach_their_places);
    suite.on_each_device(every_neighbour_is_the_right_one);
    suite.on_each_device(steps_feed_their_results_back);
    suite.on_each_device(parameters_arrive_whole);
    suite.on_each_device(cells_in_degrees_shrink_towards_the_poles);
    suite.on_each_device(a_reduction_has_the_bits_of_its_stated_order);
    suite.on_each_device(a_reduction_leaves_none_out);
    suite.on_each_device(histograms_count_every_cell);
    suite.once(strided_views_are_read_and_written);
    suite.once(grids_that_do_not_suit_are_refused);
    suite.on_gpu(a_ptx_without_the_kernel_is_refused);
}

fn call<'a, K: SafeKernel>() -> KernelCall<'a, K> {
    KernelCall::new(PTX)
}

fn cells_of_every_width_reach_their_places(device: &Device) -> Outcome {
    for size in SIZES {
        let (a, b) = (random(size, 1, |it| it.u8(..)), random(size, 2, |it| it.i16(..)));
        let (c, d) = (
            random(size, 3, |it| it.u64(..)),
            random(size, 4, |it| if it.u8(..9) == 0 { f64::NAN } else { it.f64() }),
        );
        let mut out = (
            Grid::filled(device, size, 1_i64)?,
            Grid::filled(device, size, 1_u16)?,
            Grid::filled(device, size, 1_f32)?,
        );
        let (narrow, wide) = (
            (Grid::from_slice(device, size, &a)?, Grid::from_slice(device, size, &b)?),
            (Grid::from_slice(device, size, &c)?, Grid::from_slice(device, size, &d)?),
        );
        let places =
            (call::<mixed::Kernel>().grid(&narrow.0).grid(&narrow.1).grid(&wide.0).grid(&wide.1))
                .output(&mut out.0.view_mut())
                .output(&mut out.1.view_mut())
                .output(&mut out.2.view_mut())
                .compute::<u32>()?;
        let expected = |cell: &dyn Fn(usize) -> i64| {
            Vec::from_iter((0..size.cells()).map(|at| if d[at].is_nan() { 0 } else { cell(at) }))
        };
        assert_eq!(
            out.0.to_vec()?,
            expected(&|at| (i128::from(c[at]) + i128::from(a[at]) + i128::from(b[at])) as i64)
        );
        assert_cells(&out.1.to_vec()?, &expected(&|at| i64::from(b[at]).abs()), |a, e| {
            i64::from(a) == e
        });
        assert_identical(&out.2.to_vec()?, &Vec::from_iter(d.iter().map(|it| (it / 3.0) as f32)));
        assert_cells(
            &places.to_vec()?,
            &expected(&|at| (at / size.width * 1000 + at % size.width) as i64),
            |a, e| i64::from(a) == e,
        );
    }
    Ok(())
}

fn every_neighbour_is_the_right_one(device: &Device) -> Outcome {
    fn check<K: SafeKernel, T: Cell>(device: &Device, side: isize) -> Outcome {
        for size in SIZES {
            // Voids lie at the right, so that some tiles have none.
            let is_void = |at: usize| {
                T::TYPE.is_float() && at % size.width > size.width * 3 / 4 && at.is_multiple_of(7)
            };
            let whole = random(size, 5, |it| it.u32(..200)).into_iter().enumerate();
            let whole = Vec::from_iter(whole.map(|(at, it)| Some(it).filter(|_| !is_void(at))));
            let cells =
                whole.iter().map(|it| T::from_f64(it.map_or(f64::NAN, f64::from))).collect();
            let extras = random(size, 6, |it| it.u8(..));
            let (cells, extra) =
                (Grid::from_vec(device, size, cells)?, Grid::from_slice(device, size, &extras)?);
            let sums = call::<K>().grid(&cells).grid(&extra).compute::<u32>()?.to_vec()?;
            assert_cells(&sums, &checksums(&whole, &extras, size, side), |a, e| {
                a == e.unwrap_or(0)
            });
        }
        Ok(())
    }
    check::<side_1::Kernel, f32>(device, 1)?;
    check::<side_3::Kernel, u8>(device, 3)?;
    check::<side_5::Kernel, f64>(device, 5)?;
    check::<side_7::Kernel, i16>(device, 7)?;
    check::<side_15::Kernel, f32>(device, 15)?;
    check::<side_31::Kernel, u64>(device, 31)
}

fn steps_feed_their_results_back(device: &Device) -> Outcome {
    for (size, steps) in SIZES.into_iter().zip([1, 2, 3, 6, 4]) {
        let (start, drive) = (
            [7, 8].map(|seed| random(size, seed, |it| it.i32(-999..999))),
            random(size, 9, |it| it.u8(..)),
        );
        let (now, before) = (
            Grid::from_slice(device, size, &start[0])?,
            Grid::from_slice(device, size, &start[1])?,
        );
        let (driving, mut first) = (Grid::from_slice(device, size, &drive)?, now.try_clone()?);
        let wave = call::<wave::Kernel>().grid(&now).grid(&before).grid(&driving).steps(steps);
        let second = wave.output(&mut first.view_mut()).compute::<i32>()?;
        let expected =
            waves(start.map(|cells| cells.into_iter().map(Some).collect()), &drive, size, steps);
        for (grid, expected) in [first, second].iter().zip(expected) {
            assert_cells(&grid.to_vec()?, &expected, |a, e| a == e.unwrap_or(0));
        }
    }
    Ok(())
}

fn parameters_arrive_whole(device: &Device) -> Outcome {
    let (classes, mut parameters) = (
        Grid::from_slice(device, Size::new(5, 1), &[0_u8, 1, 2, 3, 4])?,
        lookup::Parameters::default(),
    );
    (parameters.negate, parameters.shift, parameters.line) = (true, -1, [0.5, 100.0]);
    parameters.values = Table::new(&[10.0, 20.0, 30.0]);
    let values = call::<lookup::Kernel>().grid(&classes).parameters(parameters).compute::<f64>()?;
    assert_eq!(format!("{:?}", values.to_vec()?), "[NaN, 95.0, 90.0, 85.0, NaN]");
    Ok(())
}

fn cells_in_degrees_shrink_towards_the_poles(device: &Device) -> Outcome {
    let (size, transform) =
        (Size::new(3, 4), GeoTransform::north_up(Point::new(0.0, 105.0), 1.0, 30.0));
    let (cells, mut widths) =
        (Grid::filled(device, size, f32::NAN)?, Grid::filled(device, size, 0_f32)?);
    let sides = call::<ground::Kernel>()
        .grid(&cells)
        .geometry(Geometry { transform, surface: Surface::WGS84 });
    let heights = sides.output(&mut widths.view_mut()).compute::<f32>()?;
    // Degrees on WGS 84 at 60°, 30° and 0°; and at 82.5°, for the half of the first row that is on the globe.
    let in_rows = |lengths: [f64; 4]| Vec::from_iter(lengths.into_iter().flat_map(|it| [it; 3]));
    assert_close(&widths.to_vec()?, &in_rows([14_578.0, 55_800.0, 96_486.0, 111_319.0]), |_| 1.0);
    assert_close(
        &heights.to_vec()?,
        &in_rows([111_675.0, 111_412.0, 110_852.0, 110_574.0].map(|it| 30.0 * it)),
        |_| 30.0,
    );
    Ok(())
}

/// Down the columns of each tile, those by halves, the tiles downwards, and those from the left.
pub fn ordered_sum(terms: &[f32], size: Size) -> f32 {
    let join = |a: Option<f32>, b: Option<f32>| a.into_iter().chain(b).reduce(|a, b| a + b);
    let tile = |left: usize, top: usize| {
        let column = |x| (top..size.height.min(top + 128)).map(move |y| terms[y * size.width + x]);
        let mut sums = Vec::from_iter(
            (left..size.width.min(left + 256))
                .map(|x| column(x).filter(|it| !it.is_nan()).reduce(|a, b| a + b)),
        );
        sums.resize(256, None);
        while sums.len() > 1 {
            let later = sums.split_off(sums.len() / 2);
            sums = sums.into_iter().zip(later).map(|(a, b)| join(a, b)).collect();
        }
        sums[0]
    };
    let downwards =
        |left| (0..size.height).step_by(128).map(|top| tile(left, top)).fold(None, join);
    (0..size.width).step_by(256).map(downwards).fold(None, join).unwrap_or(f32::NAN)
}

fn a_reduction_has_the_bits_of_its_stated_order(device: &Device) -> Outcome {
    for size in SIZES.into_iter().chain([Size::new(600, 300)]) {
        let cells = random(size, 10, |it| if it.u8(..9) == 0 { f32::NAN } else { it.f32() });
        let weights = random(size, 11, |it| it.i16(..));
        let terms = Vec::from_iter(
            cells.iter().zip(&weights).map(|(cell, &weight)| cell * f32::from(weight)),
        );
        let there =
            Vec::from_iter(weights.iter().zip(&cells).filter(|it| !it.1.is_nan()).map(|it| *it.0));
        let extremes = there.iter().copied().min().zip(there.iter().copied().max());
        let (cells, weights) =
            (Grid::from_vec(device, size, cells)?, Grid::from_vec(device, size, weights)?);
        let total = call::<statistics::Kernel>().grid(&cells).grid(&weights).run()?;
        assert_eq!(total, extremes.map(|it| (ordered_sum(&terms, size), it, there.len() as u64)));
        let void = Grid::filled(device, size, f32::NAN)?;
        assert_eq!(call::<statistics::Kernel>().grid(&void).grid(&weights).run()?, None);
    }
    Ok(())
}

fn a_reduction_leaves_none_out(device: &Device) -> Outcome {
    let lowest = |cells: [i16; 4]| {
        call::<lowest_land::Kernel>()
            .grid(&Grid::from_slice(device, Size::new(2, 2), &cells)?)
            .run()
    };
    assert_eq!((lowest([0, 9, -5, 7])?, lowest([0, -9, -5, 0])?), (Some(7), None));
    Ok(())
}

fn histograms_count_every_cell(device: &Device) -> Outcome {
    let size = Size::new(300, 260);
    let (few, many) = (random(size, 12, |it| it.i16(-5..60)), random(size, 13, |it| it.u16(..)));
    let mut counts = (vec![0; 50], vec![0; 65536]);
    few.iter().filter(|it| (0..50).contains(*it)).for_each(|&it| counts.0[it as usize] += 1);
    many.iter().for_each(|&it| counts.1[usize::from(it)] += 1);
    assert_eq!(
        call::<few_bins::Kernel>().grid(&Grid::from_vec(device, size, few)?).run()?,
        counts.0
    );
    assert_eq!(
        call::<many_bins::Kernel>().grid(&Grid::from_vec(device, size, many)?).run()?,
        counts.1
    );
    Ok(())
}

fn strided_views_are_read_and_written() -> Outcome {
    let (size, mut values) = (Size::new(2, 2), [7.0; 5]);
    let classes = View::strided(size, 4, &[0_u8, 1, 9, 9, 1, 0])?;
    assert!(classes.span().is_err());
    call::<lookup::Kernel>()
        .grid(&classes)
        .output(&mut ViewMut::strided(size, 3, &mut values)?)
        .run()?;
    assert_eq!(values, [1.0, 2.0, 7.0, 2.0, 1.0]);
    Ok(())
}

fn grids_that_do_not_suit_are_refused() -> Outcome {
    let grid = |width| Grid::filled(&Device::cpu(), Size::new(width, 1), 0_u8);
    let (two, three) = (grid(2)?, grid(3)?);
    let refusal = |call: KernelCall<side_3::Kernel>| {
        call.compute::<u32>().expect_err("it is refused").to_string()
    };
    assert!(refusal(call()).contains("those of `probe_side_3` are [Byte, Byte]"));
    assert!(refusal(call().grid(&two).grid(&three)).contains("3 × 1"));
    assert!(refusal(call().grid(&two).grid(&two).steps(2)).contains("can be repeated"));
    assert!(refusal(call().grid(&two).grid(&two).steps(0)).contains("at least 1"));
    let wrong = call::<side_3::Kernel>().grid(&two).grid(&two).compute::<i32>();
    assert!(matches!(wrong, Err(Error::InvalidArgument { name: "outputs", .. })));
    Ok(())
}

fn a_ptx_without_the_kernel_is_refused(gpu: &Device) -> Outcome {
    mod namesake {
        kernels_gpu::cell_kernel! {
            pub fn probe_lookup(cell: u8) -> f64 {
                cell.into()
            }
        }
    }
    let grid = Grid::filled(gpu, Size::new(2, 1), 0_u8)?;
    call::<lookup::Kernel>().grid(&grid).compute::<f64>()?;
    let refused = [
        call::<namesake::Kernel>().grid(&grid).compute::<f64>(),
        KernelCall::<lookup::Kernel>::new(Ptx::NONE).grid(&grid).compute(),
    ];
    assert!(
        refused
            .iter()
            .all(|it| it.as_ref().is_err_and(|it| it.to_string().contains("no such entry")))
    );
    Ok(())
}
