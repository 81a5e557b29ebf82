//! The sum's kernels, against a device copy, PyTorch and plain CUDA.

use rasterkern::{Device, Grid, Size, Sum, add_in_place};

use crate::harness::{Bench, Job, OURS, Outcome};

const SIZE: Size = Size::new(16384, 16384);
/// One cell in this many is missing.
const VOIDS: u32 = 100;

pub fn gpu(bench: &mut Bench) -> Outcome {
    let gpu = bench.gpu()?;
    let mut random = fastrand::Rng::with_seed(1);
    let job = |name: &str, bytes: usize| {
        Job::new(format!("add 16384², {name}"), SIZE.cells() * bytes, "GB/s")
    };
    let jobs = [
        job("Int16 + constant", 4),
        job("Int16 + constant to Int32", 6),
        job("f32 + f32", 12),
        job("y += x", 12),
    ];
    let [same_type, widened, floats, in_place] = &jobs;

    let height = |_| if random.u32(..VOIDS) == 0 { i16::MIN } else { random.i16(-400..9000) };
    let heights: Vec<i16> = (0..SIZE.cells()).map(height).collect();
    let grid = Grid::from_slice(&gpu, SIZE, &heights)?;
    let sum = Sum::new().grid_with_nodata(&grid, i16::MIN).constant(1000);
    let raised =
        || heights.iter().map(|&height| if height == i16::MIN { height } else { height + 1000 });
    assert!(sum.compute::<i16>()?.to_vec()?.into_iter().eq(raised()));
    assert!(sum.compute::<i32>()?.to_vec()?.into_iter().eq(raised().map(i32::from)));
    bench.kernel(same_type, OURS, &gpu, || sum.compute::<i16>())?;
    bench.kernel(same_type, "device copy", &gpu, || grid.try_clone())?;
    bench.kernel(widened, OURS, &gpu, || sum.compute::<i32>())?;
    copy_ceiling::<6>(bench, widened)?;

    let mut value = |_| if random.u32(..VOIDS) == 0 { -9999.0 } else { random.f32() * 100.0 };
    let cells: [Vec<f32>; 2] = [0, 1].map(|_| (0..SIZE.cells()).map(&mut value).collect());
    let (mut a, b) =
        (Grid::from_slice(&gpu, SIZE, &cells[0])?, Grid::from_slice(&gpu, SIZE, &cells[1])?);
    let pairs = || cells[0].iter().zip(&cells[1]);
    let sum = Sum::new().grid_with_nodata(&a, -9999.0).grid_with_nodata(&b, -9999.0);
    let expected = pairs().map(|(a, b)| if a.min(*b) == -9999.0 { -9999.0 } else { a + b });
    assert!(sum.compute::<f32>()?.to_vec()?.into_iter().eq(expected));
    bench.kernel(floats, OURS, &gpu, || sum.compute::<f32>())?;
    copy_ceiling::<12>(bench, floats)?;

    add_in_place(&mut a, &b)?;
    assert!(a.to_vec()?.into_iter().eq(pairs().map(|(a, b)| a + b)));
    bench.kernel(in_place, OURS, &gpu, || add_in_place(&mut a, &b))?;

    bench.python_peers("add.py", &[], &jobs)
}

/// One window of a stream, which stays in the cache of the one core that adds it.
pub fn cpu(bench: &mut Bench) -> Outcome {
    let (cpu, size) = (Device::cpu(), Size::new(1024, 256));
    let heights: Vec<i16> = (0..size.cells()).map(|_| fastrand::i16(-400..9000)).collect();
    let grid = Grid::from_slice(&cpu, size, &heights)?;
    let sum = Sum::new().grid_with_nodata(&grid, i16::MIN).constant(1000);
    assert!(
        sum.compute::<i32>()?
            .to_vec()?
            .into_iter()
            .eq(heights.iter().map(|&height| i32::from(height) + 1000))
    );
    let job =
        Job::new("add one window, Int16 + constant to Int32, one core", size.cells() * 6, "GB/s");
    bench.kernel(&job, OURS, &cpu, || sum.compute::<i32>())
}

/// A copy that moves as many bytes as `job`, which reads and writes `BYTES` a cell.
pub fn copy_ceiling<const BYTES: usize>(bench: &mut Bench, job: &Job) -> Outcome {
    let gpu = bench.gpu()?;
    let mut bytes = vec![0; SIZE.cells() * BYTES / 2];
    fastrand::fill(&mut bytes);
    let grid = Grid::from_vec(&gpu, Size::new(bytes.len(), 1), bytes)?;
    bench.kernel(job, "device copy", &gpu, || grid.try_clone())
}
