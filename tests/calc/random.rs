//! Random expressions of every type of input.

use fastrand::Rng;
use rasterkern::jobs::{CalcJob, DeviceChoice, Flow};
use rasterkern::{Calc, Cell, Device, Error, Grid, Overflow, Size};

use super::naive::{Missing, Place, Tree};
use crate::support::{Fixture, Folder, Outcome, Suite, assert_cells, is_emulated, read_band};

/// Wider than a run on either device.
const SIZE: Size = Size::new(263, 3);
const NODATA: f64 = 7.0;

pub fn register(suite: &mut Suite) {
    suite.once(random_expressions_agree_with_naive_f64);
    suite.on_gpu(random_expressions_have_the_bits_of_the_cpu);
    suite.once(the_chosen_type_holds_every_result);
    suite.once(no_text_makes_the_compiler_panic);
}

struct Inputs(Grid<u8>, Grid<i16>, Grid<u16>, Grid<i32>, Grid<f32>, Grid<f64>, Grid<i64>);

/// Mostly small, so that tests and zeros are common, and with both ends of the type.
fn numbers(seed: u64, [least, most]: [f64; 2], step: f64) -> Vec<f64> {
    let mut random = Rng::with_seed(seed);
    let mut number = || match random.u8(..20) {
        0 => least,
        1 => most,
        2..12 => f64::from(random.i8(-3..9)),
        _ => f64::from(random.i16(-999..999)) * step,
    };
    (0..SIZE.cells()).map(|_| number().clamp(least, most)).collect()
}

fn values() -> Vec<Vec<f64>> {
    let ranges = [
        [0.0, 255.0],
        [-32768.0, 32767.0],
        [0.0, 65535.0],
        [-2147483648.0, 2147483647.0],
        [-1e6, 1e6],
        [-1e9, 1e9],
        [-1e12, 1e12],
    ];
    let steps = [1.0, 1.0, 1.0, 1.0, 0.1_f32.into(), 0.001, 1.0];
    let mut all =
        Vec::from_iter((0..7).map(|index| numbers(index as u64, ranges[index], steps[index])));
    all[4].iter_mut().for_each(|value| *value = (*value as f32).into());
    all
}

impl Inputs {
    fn new(device: &Device) -> Outcome<Self> {
        fn grid<T: Cell>(device: &Device, values: &[f64]) -> rasterkern::Result<Grid<T>> {
            Grid::from_vec(device, SIZE, values.iter().map(|&it| T::from_f64(it)).collect())
        }
        let (all, on) = (values(), device);
        Ok(Self(
            grid(on, &all[0])?,
            grid(on, &all[1])?,
            grid(on, &all[2])?,
            grid(on, &all[3])?,
            grid(on, &all[4])?,
            grid(on, &all[5])?,
            grid(on, &all[6])?,
        ))
    }

    /// The second and the fifth have a nodata.
    fn calc(&self, text: &str) -> Outcome<Calc<'_>> {
        let calc =
            Calc::new(text.parse()?).grid("v0", &self.0).grid("v2", &self.2).grid("v3", &self.3);
        let calc = calc.grid_with_nodata("v1", &self.1, NODATA as i16).grid_with_nodata(
            "v4",
            &self.4,
            NODATA as f32,
        );
        Ok(calc.grid("v5", &self.5).grid("v6", &self.6).overflow(Overflow::Saturate))
    }

    /// The cells, and how many are undefined.
    fn evaluate<T: Cell>(&self, text: &str) -> Outcome<(Vec<T>, u64)> {
        let mut out = Grid::filled(self.0.device(), SIZE, T::from_f64(1.0))?;
        let calc = self.calc(text)?;
        let calc = if T::TYPE.is_float() { calc } else { calc.nodata(99) };
        let undefined =
            calc.compute_into(&mut out.view_mut()).map_err(|error| format!("{text}: {error}"))?;
        Ok((out.into_vec()?, undefined))
    }
}

fn trees(seed: u64, count: usize) -> impl Iterator<Item = Tree> {
    let mut random = Rng::with_seed(seed);
    // Few inputs leave many expressions within `f32`.
    (0..count).map(move |index| Tree::random(&mut random, 1 + index % 4, [2, 5, 7][index % 3]))
}

fn random_expressions_agree_with_naive_f64() -> Outcome {
    let (inputs, mut values, mut compared) = (Inputs::new(&Device::cpu())?, values(), 0);
    for index in [1, 4] {
        values[index].iter_mut().filter(|it| **it == NODATA).for_each(|it| *it = f64::NAN);
    }
    const COUNT: usize = 1500;
    for tree in trees(1, COUNT) {
        let text = tree.text();
        let ((doubles, undefined), (singles, _)) =
            (inputs.evaluate::<f64>(&text)?, inputs.evaluate::<f32>(&text)?);
        let (mut expected_undefined, mut doubtful) = (0, 0);
        for (index, &found) in doubles.iter().enumerate() {
            let naive = |errors: [f64; 2]| {
                let (size, cell) =
                    ([SIZE.height, SIZE.width], [index / SIZE.width, index % SIZE.width]);
                tree.value(&mut Place {
                    inputs: &values,
                    size,
                    cell,
                    errors: errors.map(|it| 1.0 + it * 1e-14),
                })
            };
            let expected = naive([0.0; 2]);
            let is_near = |other: Result<f64, Missing>, tolerance: f64| match (other, expected) {
                (Ok(a), Ok(b)) => (a - b).abs() <= tolerance * b.abs(),
                (a, b) => a == b,
            };
            // Where the last bits of a part decide the result, the reference is no better than we are.
            if ![[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]]
                .into_iter()
                .all(|it| is_near(naive(it), 1e-10))
            {
                doubtful += 1;
                continue;
            }
            expected_undefined += u64::from(expected == Err(Missing::Undefined));
            let agrees = if expected.is_ok() { is_near(Ok(found), 1e-9) } else { found.is_nan() };
            assert!(
                agrees,
                "{text} in cell {index} is {found}, not {expected:?}; of {:?}",
                Vec::from_iter(values.iter().map(|it| it[index]))
            );
            let rounded = (found as f32).clamp(f32::MIN, f32::MAX);
            assert!(
                singles[index] == rounded || found.is_nan() && singles[index].is_nan(),
                "{text} in cell {index}, as f32"
            );
            compared += 1;
        }
        assert!(
            (expected_undefined..=expected_undefined + doubtful).contains(&undefined),
            "{text}: {undefined} undefined, not {expected_undefined}"
        );
    }
    assert!(compared > COUNT * SIZE.cells() * 9 / 10, "only {compared} cells were compared");
    Ok(())
}

fn random_expressions_have_the_bits_of_the_cpu(gpu: &Device) -> Outcome {
    fn compare<T: Cell>([gpu, cpu]: &[Inputs; 2], text: &str) -> Outcome {
        let ((ours, our_count), (theirs, their_count)) =
            (gpu.evaluate::<T>(text)?, cpu.evaluate::<T>(text)?);
        let bytes = |cells: &[T]| Vec::from(bytemuck::cast_slice::<T, u8>(cells));
        assert!(
            bytes(&ours) == bytes(&theirs) && our_count == their_count,
            "{text} as {}",
            T::TYPE
        );
        Ok(())
    }
    let both = [Inputs::new(gpu)?, Inputs::new(&Device::cpu())?];
    for (index, tree) in trees(2, if is_emulated(gpu) { 300 } else { 1500 }).enumerate() {
        [compare::<f64>, compare::<f32>, compare::<i16>, compare::<f32>, compare::<u64>]
            [index % 5](&both, &tree.text())?;
    }
    // More slots than shared memory has, in each kind of arithmetic.
    for input in ["v0", "v5", "v6"] {
        let parts = Vec::from_iter((0..40).map(|index| format!("({input} + {index})")));
        compare::<f64>(&both, &format!("max({}) - ({})", parts.join(", "), parts.join(" + ")))?;
    }
    compare::<f64>(
        &both,
        "sin(v5 ^ 20) + v5 ^ 9 % 0.3 + slope(v1) * aspect(v4) + area() * x() * y()",
    )
}

fn the_chosen_type_holds_every_result() -> Outcome {
    let (folder, inputs) = (Folder::new(), Inputs::new(&Device::cpu())?);
    let (plain, marked) =
        (Fixture::new(SIZE), Fixture { nodata: Some(NODATA), ..Fixture::new(SIZE) });
    plain.write(folder.path("v0.tif"), &inputs.0.to_vec()?)?;
    marked.write(folder.path("v1.tif"), &inputs.1.to_vec()?)?;
    let mut random = Rng::with_seed(3);
    for _ in 0..400 {
        let text = Tree::random(&mut random, 3, 2).text();
        let files = ["v0", "v1"].map(|name| (name, folder.path(&format!("{name}.tif"))));
        let mut job = CalcJob::new(text.parse()?, files, folder.path("out.tif"));
        (job.options.overwrite, job.options.device) = (true, DeviceChoice::Cpu);
        let (expected, _) = inputs.evaluate::<f64>(&text)?;
        match job.run(|_| Flow::Continue) {
            Ok(report) => {
                let tolerance = if report.summary.cell_type.is_float() { 1e-7 } else { 0.0 };
                let agree = |a: f64, b: f64| {
                    (a - b).abs() <= tolerance * b.abs().max(1e-37) || (a.is_nan() && b.is_nan())
                };
                assert_cells(&read_band(folder.path("out.tif"), 1)?.values, &expected, agree);
            }
            Err(Error::Overflow { .. }) if expected.iter().any(|it| it.abs() >= 9.2e18) => {}
            Err(error) => panic!("{text}: {error}"),
        }
    }
    Ok(())
}

fn no_text_makes_the_compiler_panic() -> Outcome {
    const PIECES: [&str; 24] = [
        "v0", "v6", "(", ")", "[", "]", ",", ";", "=", "t", "-", "!", "^", "?", ":", "1e308", "0x",
        "é", "\n", ".", "2", "if", "slope", "<",
    ];
    let (inputs, mut random, mut accepted) = (Inputs::new(&Device::cpu())?, Rng::with_seed(4), 0);
    for tree in trees(5, 3000) {
        let mut letters = Vec::from_iter(tree.text().chars().map(String::from));
        let at = random.usize(..letters.len());
        letters.splice(
            at..(at + random.usize(..3)).min(letters.len()),
            [PIECES[random.usize(..PIECES.len())].into()],
        );
        accepted += usize::from(inputs.evaluate::<f64>(&letters.concat()).is_ok());
    }
    assert!((100..2900).contains(&accepted), "{accepted}");
    Ok(())
}
