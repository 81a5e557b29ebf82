//! The examples, each against a reference that shares no code with it.

use rasterkern::{Cell, Device, Grid, KernelCall, Size};
use workshop::PTX;
use workshop_kernels::raw::matmul::{MATMUL, Product};
use workshop_kernels::{blur, histogram, life, mean, ndvi, saxpy};

use crate::suite::{Outcome, Suite};
use crate::{SIZES, terrain};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(saxpy_rounds_twice);
    suite.on_each_device(ndvi_is_the_normalised_difference);
    suite.on_each_device(a_blur_is_a_weighted_mean);
    suite.on_each_device(a_glider_moves_a_cell_in_four_steps);
    suite.on_each_device(life_follows_its_rules);
    suite.on_each_device(a_histogram_and_a_mean_count_every_cell);
    suite.on_each_device(a_tiled_product_is_the_plain_one);
}

fn random<T: Cell>(
    device: &Device,
    size: Size,
    seed: u64,
    cell: impl Fn(&mut fastrand::Rng) -> T,
) -> rasterkern::Result<Grid<T>> {
    let mut random = fastrand::Rng::with_seed(seed);
    Grid::from_vec(device, size, (0..size.cells()).map(|_| cell(&mut random)).collect())
}

/// The cells within `reach` of one, with their squared distances from it.
fn near<T: Copy>(cells: &[T], size: Size, index: usize, reach: usize) -> Vec<(usize, T)> {
    let (x, y) = (index % size.width, index / size.width);
    let range = |at: usize, len: usize| at.saturating_sub(reach)..len.min(at + reach + 1);
    let places =
        range(y, size.height).flat_map(|row| range(x, size.width).map(move |column| (column, row)));
    places
        .map(|(column, row)| {
            (column.abs_diff(x).pow(2) + row.abs_diff(y).pow(2), cells[row * size.width + column])
        })
        .collect()
}

#[track_caller]
fn assert_near(actual: f32, expected: f64, tolerance: f64) {
    assert!(
        (f64::from(actual) - expected).abs() <= tolerance || (actual.is_nan() && expected.is_nan()),
        "{actual} is not {expected}"
    );
}

fn saxpy_rounds_twice(device: &Device) -> Outcome {
    for size in SIZES {
        let (x, y) = (terrain(device, size)?, random(device, size, 1, |it| it.f32())?);
        let call = KernelCall::<saxpy::Kernel>::new(PTX).grid(&x).grid(&y);
        let sums = call.parameters(saxpy::Parameters { a: 0.3 }).compute::<f32>()?;
        for ((x, y), sum) in x.to_vec()?.into_iter().zip(y.to_vec()?).zip(sums.to_vec()?) {
            assert_near(sum, (0.3 * x + y).into(), 0.0);
        }
    }
    Ok(())
}

fn ndvi_is_the_normalised_difference(device: &Device) -> Outcome {
    for size in SIZES {
        let band = |seed| random(device, size, seed, |it| it.u16(..) * it.u16(..2));
        let (nir, red) = (band(1)?, band(2)?);
        let indices =
            KernelCall::<ndvi::Kernel>::new(PTX).grid(&nir).grid(&red).compute::<f32>()?;
        for ((nir, red), index) in
            nir.to_vec()?.into_iter().zip(red.to_vec()?).zip(indices.to_vec()?)
        {
            let (nir, red) = (f64::from(nir), f64::from(red));
            assert_near(index, (nir - red) / (nir + red), 6e-8);
        }
    }
    Ok(())
}

fn a_blur_is_a_weighted_mean(device: &Device) -> Outcome {
    for (size, sigma) in SIZES.into_iter().zip([0.5, 3.0, 1.7].into_iter().cycle()) {
        let (grid, mut parameters) = (terrain(device, size)?, blur::Parameters::default());
        parameters.sigma = sigma;
        let blurred = KernelCall::<blur::Kernel>::new(PTX)
            .grid(&grid)
            .parameters(parameters)
            .compute::<f32>()?;
        let cells = grid.to_vec()?;
        for (index, result) in blurred.to_vec()?.into_iter().enumerate() {
            let (mut sum, mut total) = (0.0 * f64::from(cells[index]), 0.0);
            for (squared, cell) in
                near(&cells, size, index, 7).into_iter().filter(|it| !it.1.is_nan())
            {
                let weight = (squared as f64 / (-2.0 * f64::from(sigma).powi(2))).exp();
                (sum, total) = (sum + weight * f64::from(cell), total + weight);
            }
            assert_near(result, sum / total, 3e-4);
        }
    }
    Ok(())
}

fn a_glider_moves_a_cell_in_four_steps(device: &Device) -> Outcome {
    let glider = |by: usize| {
        let mut cells = vec![0_u8; 40 * 40];
        [(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)]
            .into_iter()
            .for_each(|(x, y)| cells[(y + by) * 40 + x + by] = 1);
        cells
    };
    let start = Grid::from_vec(device, Size::new(40, 40), glider(1))?;
    let end = KernelCall::<life::Kernel>::new(PTX).grid(&start).steps(4 * 20).compute::<u8>()?;
    assert_eq!(end.to_vec()?, glider(21));
    Ok(())
}

fn life_follows_its_rules(device: &Device) -> Outcome {
    for (size, steps) in SIZES.into_iter().zip(1..) {
        let start = random(device, size, 3, |it| it.u8(..2))?;
        let mut cells = start.to_vec()?;
        for _ in 0..steps {
            let neighbours = |index| {
                near(&cells, size, index, 1)
                    .iter()
                    .filter(|&&(squared, cell)| squared > 0 && cell == 1)
                    .count()
            };
            cells = (0..size.cells())
                .map(|index| matches!((cells[index], neighbours(index)), (1, 2) | (_, 3)).into())
                .collect();
        }
        assert_eq!(
            KernelCall::<life::Kernel>::new(PTX)
                .grid(&start)
                .steps(steps)
                .compute::<u8>()?
                .to_vec()?,
            cells
        );
    }
    Ok(())
}

fn a_histogram_and_a_mean_count_every_cell(device: &Device) -> Outcome {
    for size in SIZES.into_iter().chain([Size::new(513, 300)]) {
        let grid = random(device, size, 4, |it| {
            if it.u8(..50) == 0 { f32::NAN } else { it.i16(-20..220).into() }
        })?;
        let whole =
            Vec::from_iter(grid.to_vec()?.iter().filter(|it| !it.is_nan()).map(|&it| it as i64));
        let mut counts = vec![0; 20];
        whole
            .iter()
            .filter(|it| (0..=200).contains(*it))
            .for_each(|&it| counts[19.min(it as usize / 10)] += 1);
        let range = histogram::Parameters { low: 0.0, high: 200.0 };
        assert_eq!(
            KernelCall::<histogram::Kernel>::new(PTX).grid(&grid).parameters(range).run()?,
            counts
        );
        let total = (whole.iter().sum::<i64>() as f64, whole.len() as u64);
        assert_eq!(KernelCall::<mean::Kernel>::new(PTX).grid(&grid).run()?, Some(total));
    }
    Ok(())
}

fn a_tiled_product_is_the_plain_one(device: &Device) -> Outcome {
    for [rows, inner, columns] in [[1, 1, 1], [16, 32, 48], [37, 70, 19]] {
        let matrix = |rows, columns| {
            random(device, Size::new(columns, rows), rows as u64, |it| f32::from(it.i8(..)))
        };
        let (a, b, mut c) = (matrix(rows, inner)?, matrix(inner, columns)?, matrix(rows, columns)?);
        let product =
            Product { a: a.span()?, b: b.span()?, c: c.span_mut()?, rows, inner, columns };
        // SAFETY: the grids have those sizes, and are on this device.
        unsafe { PTX.launch(device, MATMUL, product.shape(), product)? };
        let (a, b) = (a.to_vec()?, b.to_vec()?);
        for (index, element) in c.to_vec()?.into_iter().enumerate() {
            let terms = (0..inner).map(|k| {
                a[index / columns * inner + k] as i64 * b[k * columns + index % columns] as i64
            });
            assert_near(element, terms.sum::<i64>() as f64, 0.0);
        }
    }
    Ok(())
}
