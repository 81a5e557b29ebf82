//! The cost of travel over real slopes, against pyorps, agd, scikit-image, scikit-fmm and GRASS.

use std::process::Command;

use rasterkern::jobs::{CostJob, Flow, Friction, Place, Places};
use rasterkern::{
    CostMethod, CostOptions, Device, Geometry, Grid, Point, Raster, Size, SlopeOptions, Travel,
    WriteOptions, cost, cost_into, write_raster,
};

use crate::harness::{Bench, Job, OURS, Outcome, public_raster, rasterkern, run};
use crate::terrain::{TILE, mirror};

const METHODS: [(&str, CostMethod); 2] =
    [("smooth", CostMethod::Smooth), ("graph", CostMethod::Graph)];

/// A real tile's heights, and its friction: 1, and 1 more for each degree of slope.
struct Land([Vec<f32>; 2], usize);

impl Land {
    fn read() -> Outcome<Option<Self>> {
        let Some(path) = public_raster(TILE) else { return Ok(None) };
        let tile = Raster::open(path)?;
        let heights = tile.read(&Device::cpu(), 1)?;
        let slopes =
            rasterkern::slope(&heights, &SlopeOptions::new(tile.geometry()))?.into_vec()?;
        let friction = slopes.into_iter().map(|it| 1.0 + it.max(0.0)).collect();
        Ok(Some(Self([heights.into_vec()?, friction], tile.size().width)))
    }

    /// Both, mirrored again and again.
    fn at(&self, side: usize) -> [Vec<f32>; 2] {
        let columns = Vec::from_iter((0..side).map(|it| mirror(it, self.1)));
        self.0.each_ref().map(|cells| {
            columns
                .iter()
                .flat_map(|row| columns.iter().map(move |column| cells[row * self.1 + column]))
                .collect()
        })
    }
}

/// The middle cell, or so many anywhere.
fn sources(side: usize, count: usize) -> Vec<u8> {
    let (mut cells, mut random) = (vec![0; side * side], fastrand::Rng::with_seed(1));
    (0..count).for_each(|_| {
        cells[if count == 1 { side / 2 * (side + 1) } else { random.usize(..side * side) }] = 1
    });
    cells
}

/// The peers get the inputs, and our costs by `graph` to check theirs against.
fn in_memory(
    bench: &mut Bench,
    device: &Device,
    land: &Land,
    side: usize,
    counts: &[usize],
    is_main: bool,
) -> Outcome {
    let (size, [heights, friction]) = (Size::new(side, side), land.at(side));
    let (heights, on_device) =
        (Grid::from_vec(device, size, heights)?, Grid::from_slice(device, size, &friction)?);
    let mut out = Grid::filled(device, size, 0.0_f32)?;
    for &count in counts {
        let (marks, mut options, mut jobs) =
            (sources(side, count), CostOptions::new(Geometry::planar(1.0, 1.0)), Vec::new());
        let sources = Grid::from_slice(device, size, &marks)?;
        for (name, method) in METHODS {
            options.method = method;
            jobs.push(Job::new(
                format!("cost, {name}, {count} source(s), {side}²"),
                size.cells(),
                "Gcell/s",
            ));
            bench.kernel(&jobs[jobs.len() - 1], OURS, device, || {
                cost_into(&on_device, &sources, &options, &mut out.view_mut())
            })?;
            if device.is_gpu() && is_main && count > 1 {
                let host = Device::cpu();
                assert!(
                    out.to_vec()?
                        == cost(
                            &on_device.to_device(&host)?,
                            &sources.to_device(&host)?,
                            &options
                        )?
                        .into_vec()?
                );
            }
        }
        if is_main {
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join("friction"), bytemuck::cast_slice(&friction))?;
            std::fs::write(folder.path().join("graph"), bytemuck::cast_slice(&out.to_vec()?))?;
            let mode = if device.is_gpu() { "gpu" } else { "cpu" };
            bench.python_peers(
                "cost.py",
                &[mode, &folder.path().to_string_lossy(), jobs[0].name(), jobs[1].name()],
                &jobs,
            )?;
            options = CostOptions::new(Geometry::planar(66.0, 93.0));
            (options.elevation, options.travel) = (Some(&heights), Travel::WalkAway);
            let job = Job::new(
                format!("cost, walking, {count} source(s), {side}²"),
                size.cells(),
                "Gcell/s",
            );
            bench.kernel(&job, OURS, device, || {
                cost_into(&on_device, &sources, &options, &mut out.view_mut())
            })?;
        }
    }
    Ok(())
}

pub fn gpu(bench: &mut Bench) -> Outcome {
    let (gpu, Some(land)) = (bench.gpu()?, Land::read()?) else { return Ok(()) };
    in_memory(bench, &gpu, &land, 8192, &[1, 1000], true)
}

pub fn cpu(bench: &mut Bench) -> Outcome {
    Land::read()?
        .map_or(Ok(()), |land| in_memory(bench, &Device::cpu(), &land, 3601, &[1, 1000], true))
}

/// At ten times the cells.
pub fn growth_gpu(bench: &mut Bench) -> Outcome {
    let (gpu, Some(land)) = (bench.gpu()?, Land::read()?) else { return Ok(()) };
    in_memory(bench, &gpu, &land, 25906, &[1], false)
}

pub fn growth_cpu(bench: &mut Bench) -> Outcome {
    Land::read()?.map_or(Ok(()), |land| in_memory(bench, &Device::cpu(), &land, 11388, &[1], false))
}

pub fn files(bench: &mut Bench) -> Outcome {
    const SIDE: usize = 3601;
    let (folder, Some(land)) = (tempfile::tempdir()?, Land::read()?) else { return Ok(()) };
    let [input, output] = ["in.tif", "out.tif"].map(|name| folder.path().join(name));
    let write = |side, cells| {
        Outcome::Ok(write_raster(
            &input,
            &Grid::from_vec(&Device::cpu(), Size::new(side, side), cells)?,
            &WriteOptions::default(),
        )?)
    };
    let ours = |from: &str, method: &str| {
        let mut command = rasterkern();
        command
            .arg("cost")
            .arg(&input)
            .args(["--from-cell", from, "--method", method, "-o"])
            .arg(&output);
        command
    };

    let [_, friction] = land.at(SIDE);
    write(SIDE, friction)?;
    let job = Job::new(format!("cost, {SIDE}², from files"), SIDE * SIDE, "Gcell/s");
    for (name, _) in METHODS {
        bench.process_writing(
            &job,
            &if name == "smooth" { OURS.into() } else { format!("{OURS}, {name}") },
            &mut ours("1800,1800", name),
            &output,
        )?;
    }
    let steps = [
        "r.in.gdal -o input=in.tif output=friction",
        "g.region raster=friction",
        "r.cost input=friction output=cost start_coordinates=1800.5,1800.5 memory=4000",
        "r.out.gdal -c input=cost output=out.tif",
    ];
    let mut grass = Command::new("grass");
    grass.current_dir(&folder).args([
        "--tmp-location",
        "XY",
        "--exec",
        "sh",
        "-c",
        &steps.join(" && "),
    ]);
    bench.process_writing(&job, "GRASS r.cost", &mut grass, &output)?;

    let wall = |index: usize| index / 1024 % 2 == 1 && index % 1024 != [1023, 0][index / 2048 % 2];
    let winding =
        Vec::from_iter((0..1 << 20).map(|index| if wall(index) { f32::INFINITY } else { 1.0 }));
    std::fs::write(folder.path().join("friction"), bytemuck::cast_slice(&winding))?;
    std::fs::remove_file(&input)?;
    write(1024, winding)?;
    let job = Job::new("cost, a serpentine of 1024²", 1 << 20, "Gcell/s");
    let _ = std::fs::remove_file(&output);
    run(&mut ours("0,0", "graph"))?;
    std::fs::write(
        folder.path().join("graph"),
        bytemuck::cast_slice(&Raster::open(&output)?.read(&Device::cpu(), 1)?.into_vec()?),
    )?;
    bench.process_writing(
        &job,
        &format!("{OURS}, a whole process"),
        &mut ours("0,0", "smooth"),
        &output,
    )?;
    let corner = Places::List(vec![Place::Cell(Point::new(0.0, 0.0))]);
    let within = CostJob::new(Friction::File(input.clone()), corner, &output);
    bench
        .closure_writing(&job, OURS, &output, || Ok(within.run(|_| Flow::Continue).map(drop)?))?;
    bench.python_peers(
        "cost.py",
        &["cpu", &folder.path().to_string_lossy(), "", job.name()],
        std::slice::from_ref(&job),
    )
}
