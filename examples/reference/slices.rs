//! Programs 3 to 5: the library on plain slices.

use std::time::{Duration, Instant};

use rasterkern::{Device, Grid, Size, Sum};

use crate::{Outcome, Passed, check, milliseconds};

fn add(device: &Device, size: Size, a: &[i32], b: &[i32]) -> Outcome<(Vec<i32>, Duration)> {
    let (a, b) = (Grid::from_slice(device, size, a)?, Grid::from_slice(device, size, b)?);
    let sum = Sum::new().grid(&a).grid(&b);
    // The first use of a kernel compiles it.
    sum.compute::<i32>()?;
    let (sum, time) = device.time(|| sum.compute())?;
    Ok((sum.to_vec()?, time))
}

pub fn add_vectors(device: &Device) -> Outcome<Passed> {
    let (a, b) = (Vec::from_iter(1..=17), Vec::from_iter((110..=270).step_by(10)));
    let (sum, time) = add(device, Size::new(17, 1), &a, &b)?;
    check(&sum, (0..17).map(|index| f64::from(111 + 11 * index)), |_| 0.0)?;
    Ok(Passed { time, result: format!("{}, {}, …, {}", sum[0], sum[1], sum[16]) })
}

pub fn add_matrices(device: &Device) -> Outcome<Passed> {
    let (a, b) = ([1, 2, 3, 4, 5, 6].map(|n| [n; 6]), [10, 20, 30, 40, 50, 60].map(|n| [n; 6]));
    let (sum, time) = add(device, Size::new(6, 6), a.as_flattened(), b.as_flattened())?;
    check(&sum, (0..36).map(|index| f64::from(11 * (index / 6 + 1))), |_| 0.0)?;
    Ok(Passed { time, result: format!("rows of {:?}", Vec::from_iter(sum.iter().step_by(6))) })
}

pub fn add_in_place(device: &Device) -> Outcome<Passed> {
    /// A multiple of no block's size.
    const N: usize = 50_000_017;
    let (x, mut y) = (vec![1.0; N], vec![2.0; N]);
    let run = |x: &[f32], y: &mut [f32]| -> Outcome<Duration> {
        let upload = |values: &[f32]| Grid::from_slice(device, Size::new(values.len(), 1), values);
        let (x, mut sum) = (upload(x)?, upload(y)?);
        let ((), time) = device.time(|| rasterkern::add_in_place(&mut sum, &x))?;
        sum.copy_to(y)?;
        Ok(time)
    };
    run(&[1.0], &mut [2.0])?;
    let start = Instant::now();
    let time = run(&x, &mut y)?;
    let in_all = milliseconds(start.elapsed());
    let error = check(&y, std::iter::repeat_n(3.0, N), |_| 0.0)?;
    let result = format!("{N} values, greatest error {error}; {in_all} ms with transfers");
    Ok(Passed { time, result })
}
