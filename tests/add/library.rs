//! Sums of grids in memory, against plain arithmetic.

use fastrand::Rng;
use rasterkern::{Cell, Device, Error, Grid, Overflow, Size, Sum, add_in_place};

use crate::support::{AWKWARD_SIZES, Need, Outcome, Suite, assert_cells, assert_identical};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(heights_rise_and_voids_stay);
    suite.on_each_device(floats_are_rounded_once);
    suite.on_each_device(every_pair_of_integer_types_is_exact);
    suite.on_each_device(many_terms_with_and_without_skipping);
    suite.on_each_device(fractions_round_half_away_from_zero);
    suite.on_each_device(wide_integers_become_the_nearest_float);
    suite.on_each_device(infinities_pass_but_do_not_arise);
    suite.on_each_device(unlike_grids_are_refused);
    suite.on_each_device(in_place_matches_plain_addition);
    suite.needing(&[Need::RealGpu], |suite| suite.on_gpu(in_place_reaches_beyond_32_bit_indices));
}

fn row<T: Cell>(device: &Device, cells: &[T]) -> rasterkern::Result<Grid<T>> {
    Grid::from_slice(device, Size::new(cells.len(), 1), cells)
}

fn heights_rise_and_voids_stay(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(1);
    for size in AWKWARD_SIZES {
        let height = |_| if random.u8(..10) == 0 { i16::MIN } else { random.i16(-30000..30000) };
        let heights: Vec<_> = (0..size.cells()).map(height).collect();
        let grid = Grid::from_slice(device, size, &heights)?;
        let sum = Sum::new().grid_with_nodata(&grid, i16::MIN).constant(1000);
        let is_raised = |sum: f64, height| {
            sum == f64::from(height) + if height == i16::MIN { 0.0 } else { 1000.0 }
        };
        assert_cells(&sum.compute::<i16>()?.to_vec()?, &heights, |sum, height| {
            is_raised(sum.into(), height)
        });
        assert_cells(&sum.compute::<i32>()?.to_vec()?, &heights, |sum, height| {
            is_raised(sum.into(), height)
        });
        assert_cells(&sum.compute::<f64>()?.to_vec()?, &heights, is_raised);
    }
    Ok(())
}

fn floats_are_rounded_once(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(2);
    for size in AWKWARD_SIZES {
        let mut value = |_| match random.u8(..20) {
            0 => f32::NAN,
            1 => -0.0,
            2 => f32::from_bits(random.u32(..1000)),
            _ => (random.f32() - 0.5) * 10_f32.powi(random.i32(-3..6)),
        };
        let [a, b]: [Vec<f32>; 2] = [0, 1].map(|_| (0..size.cells()).map(&mut value).collect());
        let expected = |constant: f64| -> Vec<f32> {
            a.iter()
                .zip(&b)
                .map(|(a, b)| (f64::from(*a) + f64::from(*b) + constant) as f32)
                .collect()
        };
        let grids = (Grid::from_slice(device, size, &a)?, Grid::from_slice(device, size, &b)?);
        let sum = Sum::new().grid(&grids.0).grid(&grids.1);
        assert_identical(&sum.compute()?.to_vec()?, &expected(-0.0));
        assert_identical(&sum.constant(0.1).compute()?.to_vec()?, &expected(0.1));
    }
    Ok(())
}

fn every_pair_of_integer_types_is_exact(device: &Device) -> Outcome {
    macro_rules! each_pair {
        ($($input:ty),*) => {$(each_pair!(@ $input: u8, i8, u16, i16, u32, i32, u64, i64);)*};
        (@ $input:ty: $($output:ty),*) => {$(check_integers::<$input, $output>(device)?;)*};
    }
    each_pair!(u8, i8, u16, i16, u32, i32, u64, i64);
    Ok(())
}

/// Adds two random grids, rich in extremes, and a constant, under each rule for overflow.
fn check_integers<I: Cell + Into<i128>, O: Cell + Into<i128>>(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(3);
    let mut cell = |_| match random.u8(..4) {
        0 => I::MIN,
        1 => I::MAX,
        _ => I::from_i128(random.i128(..) >> random.u32(60..128)),
    };
    let [a, b]: [Vec<I>; 2] = [0, 1].map(|_| (0..601).map(&mut cell).collect());
    let sums: Vec<i128> = a.iter().zip(&b).map(|(&a, &b)| a.into() + b.into() - 3).collect();
    let (a, b) = (row(device, &a)?, row(device, &b)?);
    let sum =
        |overflow| Sum::new().grid(&a).grid(&b).constant(-3).overflow(overflow).compute::<O>();

    let (least, most): (i128, i128) = (O::MIN.into(), O::MAX.into());
    assert_cells(&sum(Overflow::Saturate)?.to_vec()?, &sums, |cell, sum| {
        cell.into() == sum.clamp(least, most)
    });
    assert_cells(&sum(Overflow::Wrap)?.to_vec()?, &sums, |cell, sum| {
        (cell.into() - sum) % (most - least + 1) == 0
    });
    let unfit = sums.iter().filter(|sum| !(least..=most).contains(sum)).count() as u64;
    match sum(Overflow::Error) {
        Ok(grid) => assert_cells(&grid.to_vec()?, &sums, |cell, sum| cell.into() == sum),
        Err(error) => {
            assert!(matches!(error, Error::Overflow { cells, .. } if cells == unfit), "{error}")
        }
    }
    Ok(())
}

fn many_terms_with_and_without_skipping(device: &Device) -> Outcome {
    let (bytes, floats) =
        (row(device, &[1_u8, 0, 0, 1])?, row(device, &[0.5, 0.5, f32::NAN, 0.5])?);
    let (longs, doubles) =
        (row(device, &[10_i64, 10, -1, 10])?, row(device, &[100.0, 100.0, 7.0, 7.0])?);
    let sum = Sum::new().grid_with_nodata(&bytes, 0).grid(&floats).grid_with_nodata(&longs, -1);
    let sum = sum.grid_with_nodata(&doubles, 7.0).constant(1000).nodata(-9);
    assert_eq!(sum.compute::<f32>()?.to_vec()?, [1111.5, -9.0, -9.0, -9.0]);
    assert_eq!(sum.skip_missing().compute::<f32>()?.to_vec()?, [1111.5, 1110.5, -9.0, 1011.5]);
    Ok(())
}

fn fractions_round_half_away_from_zero(device: &Device) -> Outcome {
    let grid = row(device, &[0.5, -0.5, 2.5, 0.5_f64.next_down(), 127.49, 127.5, -128.5, 1e300])?;
    let sum = |overflow| Sum::new().grid(&grid).overflow(overflow).compute::<i8>();
    assert_eq!(sum(Overflow::Saturate)?.to_vec()?, [1, -1, 3, 0, 127, 127, -128, 127]);
    assert_eq!(sum(Overflow::Wrap)?.to_vec()?, [1, -1, 3, 0, 127, -128, 127, 0]);
    assert!(matches!(sum(Overflow::Error), Err(Error::Overflow { cells: 3, .. })));
    Ok(())
}

fn wide_integers_become_the_nearest_float(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(4);
    let cells: Vec<u64> = (0..999)
        .map(|_| random.u64(..) & (u64::MAX << random.u32(..48)) | random.u64(..2))
        .collect();
    let grid = row(device, &cells)?;
    for constant in [i64::MIN, 1] {
        let sum = Sum::new()
            .grid(&grid)
            .grid(&grid)
            .constant(constant)
            .constant(constant)
            .constant(constant);
        let exact = |cell| 2 * i128::from(cell) + 3 * i128::from(constant);
        assert_cells(&sum.compute::<f64>()?.to_vec()?, &cells, |sum, cell| {
            sum == exact(cell) as f64
        });
        assert_cells(&sum.compute::<f32>()?.to_vec()?, &cells, |sum, cell| {
            sum == exact(cell) as f32
        });
    }
    Ok(())
}

fn infinities_pass_but_do_not_arise(device: &Device) -> Outcome {
    let add = |a: f32, b: f32, overflow| {
        Sum::new()
            .grid(&row(device, &[a; 9])?)
            .grid(&row(device, &[b; 9])?)
            .overflow(overflow)
            .compute::<f32>()?
            .to_vec()
    };
    assert_eq!(add(f32::INFINITY, 1.0, Overflow::Error)?, [f32::INFINITY; 9]);
    assert_eq!(add(-3e38, -3e38, Overflow::Saturate)?, [f32::MIN; 9]);
    assert!(matches!(add(3e38, 3e38, Overflow::Error), Err(Error::Overflow { cells: 9, .. })));
    assert!(matches!(
        add(f32::INFINITY, f32::NEG_INFINITY, Overflow::Saturate),
        Err(Error::InvalidData { .. })
    ));
    Ok(())
}

fn unlike_grids_are_refused(device: &Device) -> Outcome {
    let (mut two, three) = (row(device, &[1.0; 2])?, row(device, &[1.0; 3])?);
    assert!(matches!(
        Sum::new().grid(&two).grid(&three).compute::<f32>(),
        Err(Error::SizeMismatch { .. })
    ));
    assert!(matches!(add_in_place(&mut two, &three), Err(Error::SizeMismatch { .. })));
    assert!(matches!(Sum::new().constant(1).compute::<f32>(), Err(Error::InvalidData { .. })));
    assert!(matches!(
        Sum::new().grid(&two).constant(f64::NAN).compute::<f32>(),
        Err(Error::InvalidArgument { .. })
    ));
    let mixed = Sum::new().grid(&two).grid(&row(&Device::cpu(), &[1.0; 2])?).compute::<f32>();
    assert_eq!(matches!(mixed, Err(Error::DeviceMismatch)), device.is_gpu());
    Ok(())
}

fn in_place_matches_plain_addition(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(5);
    for size in AWKWARD_SIZES {
        let [x, y]: [Vec<f32>; 2] =
            [0, 1].map(|_| (0..size.cells()).map(|_| random.f32()).collect());
        let mut grid = Grid::from_slice(device, size, &y)?;
        add_in_place(&mut grid, &Grid::from_slice(device, size, &x)?)?;
        let expected: Vec<_> =
            x.iter().zip(&y).map(|(x, y)| (f64::from(*x) + f64::from(*y)) as f32).collect();
        assert_identical(&grid.to_vec()?, &expected);
    }
    Ok(())
}

/// Needs 39 GB on the GPU. The sum is checked as bytes, so that the host needs only 4 GB.
fn in_place_reaches_beyond_32_bit_indices(device: &Device) -> Outcome {
    let size = Size::new((1 << 32) + 1027, 1);
    let mut y = Grid::filled(device, size, 2.0)?;
    add_in_place(&mut y, &Grid::filled(device, size, 1.0)?)?;
    let sums = Sum::new().grid(&y).compute::<u8>()?.to_vec()?;
    assert!(sums.chunks(4096).all(|chunk| *chunk == [3; 4096][..chunk.len()]));
    Ok(())
}
