//! Program 6: the built-in heat scene, as an animation.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use crate::binary::{Binary, Finished};
use crate::{Outcome, Passed, check};

const SIDE: usize = 1024;
const FRAMES: usize = 10;
const STEPS_PER_FRAME: usize = 90;
const COLD: f64 = 0.0001;
/// What f32 may lose against f64 in all those steps.
const TOLERANCE: f64 = 1e-5;

pub fn animate(binary: &Binary) -> Outcome<Passed> {
    let options = format!("--frames {FRAMES} --animate heat.gif");
    let Finished { time, report, output } = binary.run("heat", None, &options)?;
    let expected = simulate(FRAMES * STEPS_PER_FRAME);
    let error = check(&output.cells, expected.iter().copied(), |_| TOLERANCE)?;
    // A temperature within the tolerance can fall on either side of a step between two colours.
    let colours = Vec::from_iter(expected.into_iter().flat_map(colour));
    check(&pixels(&binary.folder.join("heat.png"))?, colours.into_iter(), |_| 1.0)?;

    let rate = |name: &str| report["frames_per_second"][name].as_f64().ok_or("no frame rate");
    let (current, mean) = (rate("current")?, rate("mean")?);
    let result = format!(
        "{FRAMES} frames, {current:.0} a second now and {mean:.0} on average; greatest error {error:.1e}"
    );
    Ok(Passed { time, result })
}

/// The held temperature in column `x` of row `y`, if it has one.
fn source(x: usize, y: usize) -> Option<f64> {
    match (x, y) {
        (301..=723, 311..=600) => Some(1.0),
        (100, 100) => Some(0.50005),
        (100, 700) | (300, 300) | (700, 200) | (400..=623, 100..=199 | 800..=899) => Some(COLD),
        _ => None,
    }
}

fn simulate(steps: usize) -> Vec<f64> {
    let places = || (0..SIDE * SIDE).map(|index| (index % SIDE, index / SIDE));
    let held = Vec::from_iter(places().filter_map(|(x, y)| Some((y * SIDE + x, source(x, y)?))));
    let hold = |cells: &mut [f64]| held.iter().for_each(|&(index, value)| cells[index] = value);

    let is_hot = |place| matches!(place, (100..=199, 800..=923));
    let mut now = Vec::from_iter(places().map(|place| f64::from(is_hot(place))));
    let mut next = now.clone();
    hold(&mut now);
    for _ in 0..steps {
        // Beyond the border, a neighbour is the cell itself.
        let row = |y: usize| &now[y.min(SIDE - 1) * SIDE..][..SIDE];
        for (y, results) in next.chunks_mut(SIDE).enumerate() {
            let (above, own, below) = (row(y.saturating_sub(1)), row(y), row(y + 1));
            for x in 0..SIDE {
                let around =
                    own[x.saturating_sub(1)] + own[(x + 1).min(SIDE - 1)] + above[x] + below[x];
                results[x] = own[x] + 0.25 * (around - 4.0 * own[x]);
            }
        }
        std::mem::swap(&mut now, &mut next);
        hold(&mut now);
    }
    now
}

fn colour(temperature: f64) -> [f64; 3] {
    let heat = (temperature.clamp(COLD, 1.0) - COLD) / (1.0 - COLD);
    [(255.0 * heat).floor(), 0.0, (255.0 * (1.0 - heat)).floor()]
}

/// The red, green and blue of each pixel of a PNG.
fn pixels(path: &Path) -> Outcome<Vec<u8>> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::EXPAND | png::Transformations::ALPHA);
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    reader.next_frame(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().flat_map(|&[red, green, blue, _]| [red, green, blue]).collect())
}
