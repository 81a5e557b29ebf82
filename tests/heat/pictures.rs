//! Previews and animations, decoded again.

use std::error::Error;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use rasterkern::{Device, Size};

use crate::support::{Fixture, Folder, Outcome, Run, Suite, assert_cells, read_cells};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(the_scene_has_its_own_colours);
    suite.on_each_device(frames_are_means_on_a_fixed_scale);
    suite.once(every_command_takes_a_colormap_and_a_range);
    suite.once(a_large_preview_is_the_same_from_a_file_and_from_a_grid);
    suite.once(an_animation_that_cannot_be_written_leaves_nothing);
}

type Pixel = [u8; 4];
type Frame = Vec<Pixel>;

/// The size and the frames of a PNG or GIF file.
pub fn decode(path: &Path) -> Result<(Size, Vec<Frame>), Box<dyn Error>> {
    let (file, mut frames) = (BufReader::new(File::open(path)?), Vec::new());
    if path.extension().is_some_and(|extension| extension == "gif") {
        let mut options = gif::DecodeOptions::new();
        options.set_color_output(gif::ColorOutput::RGBA);
        let mut gif = options.read_info(file)?;
        while let Some(frame) = gif.read_next_frame()? {
            frames.push(frame.buffer.as_chunks().0.to_vec());
        }
        return Ok((Size::new(gif.width().into(), gif.height().into()), frames));
    }
    let mut png = png::Decoder::new(file).read_info()?;
    let size = Size::new(png.info().width as usize, png.info().height as usize);
    for _ in 0..png.info().animation_control.map_or(1, |animation| animation.num_frames) {
        let mut frame = vec![[0; 4]; size.cells()];
        png.next_frame(frame.as_flattened_mut())?;
        frames.push(frame);
    }
    png.finish()?;
    Ok((size, frames))
}

/// GIF has one shade fewer than a channel has values.
fn nearly(actual: Pixel, expected: Pixel) -> bool {
    actual.into_iter().zip(expected).all(|(a, e)| a.abs_diff(e) <= 1)
}

fn the_scene_has_its_own_colours(device: &Device) -> Outcome {
    let folder = Folder::new();
    let line = "heat --steps 12 -o out.tif --preview out.png --animate out.gif";
    folder.run_on(device, line).succeeds();
    let coldest = f64::from(0.0001_f32);
    let colour = |cell: f32| {
        let t = (f64::from(cell).clamp(coldest, 1.0) - coldest) / (1.0 - coldest);
        [(255.0 * t) as u8, 0, (255.0 * (1.0 - t)) as u8, 255]
    };
    let expected: Vec<Pixel> =
        read_cells(folder.path("out.tif"))?.into_iter().map(colour).collect();
    assert_cells(&decode(&folder.path("out.png"))?.1[0], &expected, |a, e| a == e);
    assert_cells(&decode(&folder.path("out.gif"))?.1[0], &expected, nearly);
    Ok(())
}

fn frames_are_means_on_a_fixed_scale(device: &Device) -> Outcome {
    let (folder, nan) = (Folder::new(), f32::NAN);
    let cells =
        [[0.0, 0.0, nan, nan, 255.0], [0.0, 240.0, nan, nan, 0.0], [nan, 9.0, 80.0, 0.0, 5.0]];
    Fixture::new(Size::new(5, 3)).write(folder.path("in.tif"), cells.as_flattened())?;

    let after = |steps: usize| -> Result<Vec<Pixel>, Box<dyn Error>> {
        folder.run(&format!("heat in.tif --steps {steps} --rate 0.1 -o {steps}.tif")).succeeds();
        let cells = read_cells::<f32>(folder.path(&format!("{steps}.tif")))?;
        let pixel = |pixel: usize| {
            let own = (0..15).filter(|cell| cell / 10 * 3 + cell % 5 / 2 == pixel);
            let own: Vec<f64> =
                own.map(|cell| cells[cell].into()).filter(|c: &f64| !c.is_nan()).collect();
            let grey = (own.iter().sum::<f64>() / own.len() as f64) as u8;
            if own.is_empty() { [0; 4] } else { [grey, grey, grey, 255] }
        };
        Ok((0..6).map(pixel).collect())
    };
    let expected = [after(2)?, after(4)?, after(5)?].concat();
    for name in ["out.png", "out.gif"] {
        let options = "--steps 5 --rate 0.1 --steps-per-frame 2 --frame-size 3 --colormap grey";
        folder.run_on(device, &format!("heat in.tif {options} --animate {name}")).succeeds();
        let (size, frames) = decode(&folder.path(name))?;
        assert_eq!(size, Size::new(3, 2));
        assert_cells(&frames.concat(), &expected, nearly);
    }
    Ok(())
}

fn every_command_takes_a_colormap_and_a_range() -> Outcome {
    let folder = Folder::new();
    Fixture::new(Size::new(4, 1))
        .write(folder.path("in.tif"), &[-30.0, -10.0, 10.0, f32::INFINITY])?;
    let (purple, yellow, red, blue) =
        ([68, 1, 84, 255], [253, 231, 37, 255], [255, 0, 0, 255], [0, 0, 255, 255]);
    for (line, expected) in [
        ("add in.tif 0 --range -10,10", [purple, purple, yellow, yellow]),
        ("add in.tif 0 --colormap blue-red", [blue, [127, 0, 127, 255], red, red]),
        ("distance in.tif --colormap blue-red --range 0,30", [red, red, blue, red]),
    ] {
        folder.run(&format!("{line} -o out.tif --preview out.png --overwrite")).succeeds();
        assert_eq!(decode(&folder.path("out.png"))?.1, [expected], "{line}");
    }
    Ok(())
}

fn a_large_preview_is_the_same_from_a_file_and_from_a_grid() -> Outcome {
    let (folder, size, mut random) =
        (Folder::new(), Size::new(4201, 263), fastrand::Rng::with_seed(11));
    let cells: Vec<u8> = (0..size.cells()).map(|_| random.u8(..)).collect();
    Fixture::new(size).write(folder.path("in.tif"), &cells)?;
    folder.run("add in.tif 0 -o out.tif --preview file.png").succeeds();
    folder.run("heat in.tif --steps 0 --preview grid.png").succeeds();
    let (from_file, from_grid) =
        (decode(&folder.path("file.png"))?, decode(&folder.path("grid.png"))?);
    assert_eq!(from_file.0, Size::new(1401, 88));
    assert_cells(&from_file.1[0], &from_grid.1[0], |a, e| a == e);
    Ok(())
}

fn an_animation_that_cannot_be_written_leaves_nothing() -> Outcome {
    use std::os::unix::process::CommandExt;
    let folder = Folder::new();
    for name in ["out.gif", "out.png"] {
        let mut command =
            folder.command(&format!("heat --frames 100000 --steps-per-frame 1 --animate {name}"));
        let limit = libc::rlimit { rlim_cur: 20_000, rlim_max: 20_000 };
        // SAFETY: setrlimit only reads its argument, and may be called between fork and exec.
        unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
        Run::of(&mut command).fails(1, &["Cannot write", name]);
        assert_eq!(folder.names(), [""; 0]);
    }
    Ok(())
}
