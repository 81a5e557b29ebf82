//! Costs through the library, against geometry and a textbook Dijkstra.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rasterkern::{
    CostMethod, CostOptions, Device, Geometry, Grid, Raster, Size, SlopeOptions, Travel, cost,
};

use super::{cells, rough, serpentine};
use crate::support::ground::{Reference, centre, globe, rotated};
use crate::support::{
    AWKWARD_SIZES, Need, Outcome, Suite, assert_cells, assert_close, assert_identical, is_emulated,
    public_raster,
};

pub fn register(suite: &mut Suite) {
    suite.on_real_devices(open_ground_costs_the_straight_line);
    suite.on_real_devices(cells_of_any_shape_are_measured_truly);
    suite.on_each_device(a_globe_wraps);
    suite.on_each_device(graph_is_dijkstra_and_smooth_is_never_above_it);
    suite.needing(&[Need::Data], |suite| suite.on_real_devices(graph_is_dijkstra_on_real_slopes));
    suite.on_each_device(a_thin_diagonal_is_a_road_or_a_wall);
    suite.on_real_devices(fronts_refract_by_snells_law);
    suite.on_real_devices(a_serpentine_is_followed_to_its_end);
    suite.on_each_device(walking_has_toblers_speeds);
    suite.on_each_device(a_greatest_cost_is_inclusive);
    suite.on_each_device(what_cannot_be_solved_is_refused);
    suite.on_each_device(a_crowd_of_sources_is_each_by_itself);
    suite.on_gpu(the_gpu_has_the_bits_of_the_cpu);
    suite.needing(&[Need::RealGpu], |suite| suite.on_gpu(racing_warps_lose_no_offer));
}

const METHODS: [CostMethod; 2] = [CostMethod::Smooth, CostMethod::Graph];
const UNIT: Geometry = Geometry::planar(1.0, 1.0);

fn by(method: CostMethod, geometry: Geometry) -> CostOptions<'static> {
    let mut options = CostOptions::new(geometry);
    options.method = method;
    options
}

fn solve(
    device: &Device,
    size: Size,
    friction: &[f32],
    sources: &[[usize; 2]],
    options: &CostOptions,
) -> rasterkern::Result<Vec<f32>> {
    let mut marks = vec![0; size.cells()];
    sources.iter().for_each(|[column, row]| marks[row * size.width + column] = 1);
    let sources = Grid::from_vec(device, size, marks)?;
    cost(&Grid::from_slice(device, size, friction)?, &sources, options)?.into_vec()
}

/// The greatest relative error from one source on open ground, among cells more than so many from it.
fn errors<const N: usize>(
    device: &Device,
    size: Size,
    geometry: Geometry,
    source: [usize; 2],
    beyond: [f64; N],
) -> Outcome<[f64; N]> {
    let costs =
        solve(device, size, &vec![1.0; size.cells()], &[source], &CostOptions::new(geometry))?;
    let (reference, from) = (
        Reference::new(geometry.surface),
        centre(geometry, size, source[1] * size.width + source[0]),
    );
    let mut worst = [0.0_f64; N];
    for (index, &cost) in costs.iter().enumerate().step_by(7) {
        let apart = ((index % size.width) as f64 - source[0] as f64)
            .hypot((index / size.width) as f64 - source[1] as f64);
        let error =
            (f64::from(cost) / reference.distance(from, centre(geometry, size, index)) - 1.0).abs();
        assert!(!cost.is_nan());
        (0..N).filter(|&it| apart > beyond[it]).for_each(|it| worst[it] = worst[it].max(error));
    }
    Ok(worst)
}

fn open_ground_costs_the_straight_line(device: &Device) -> Outcome {
    let [near, far] = errors(device, Size::new(701, 600), UNIT, [200, 130], [0.0, 300.0])?;
    println!("{near:.5} {far:.5}");
    assert!(near < 0.01 && far < 0.003, "{near} {far}");
    Ok(())
}

fn cells_of_any_shape_are_measured_truly(device: &Device) -> Outcome {
    for geometry in [
        globe(10.0, 61.0, 0.005),
        globe(10.0, 70.0, 0.05),
        rotated(30.0, 20.0, 25.0),
        Geometry::planar(1.0, 2.0),
    ] {
        let [error] = errors(device, Size::new(400, 400), geometry, [150, 200], [10.0])?;
        println!("{error:.5}");
        assert!(error < 0.01, "{error} on {geometry:?}");
    }
    Ok(())
}

fn a_globe_wraps(device: &Device) -> Outcome {
    let (size, geometry) = (Size::new(400, 24), globe(-180.0, 90.0, 0.9));
    for method in METHODS {
        let [seam, middle] = [1, 201].map(|column| {
            solve(device, size, &vec![1.0; size.cells()], &[[column, 15]], &by(method, geometry))
        });
        let mut turned = middle?;
        turned.chunks_mut(size.width).for_each(|row| row.rotate_left(200));
        assert_identical(&seam?, &turned);
    }
    Ok(())
}

/// On cells of 30 m by 20 m, from the first.
fn dijkstra(size: Size, friction: &[f32]) -> Vec<f64> {
    let (mut costs, mut queue) =
        (vec![f64::NAN; size.cells()], BinaryHeap::from([Reverse((0, [0_usize; 2]))]));
    let at = |[x, y]: [usize; 2]| {
        if x < size.width && y < size.height {
            f64::from(friction[y * size.width + x])
        } else {
            f64::NAN
        }
    };
    while let Some(Reverse((bits, [x, y]))) = queue.pop() {
        if !costs[y * size.width + x].is_nan() {
            continue;
        }
        costs[y * size.width + x] = f64::from_bits(bits);
        for (right, down) in (-1..=1).flat_map(|right| (-1..=1).map(move |down| (right, down))) {
            let to = [x.wrapping_add_signed(right), y.wrapping_add_signed(down)];
            let step =
                (30.0 * right as f64).hypot(20.0 * down as f64) * (at([x, y]) + at(to)) / 2.0;
            let is_cut_off = at([to[0], y]).is_nan() && at([x, to[1]]).is_nan();
            if step.is_finite() && !is_cut_off && costs[to[1] * size.width + to[0]].is_nan() {
                queue.push(Reverse(((f64::from_bits(bits) + step).to_bits(), to)));
            }
        }
    }
    costs
}

fn check_against_dijkstra(device: &Device, size: Size, friction: &[f32]) -> Outcome {
    let [smooth, graph] = METHODS.map(|method| {
        solve(device, size, friction, &[[0, 0]], &by(method, Geometry::planar(30.0, 20.0)))
    });
    let (smooth, graph) = (smooth?, graph?);
    assert_close(&graph, &dijkstra(size, friction), |cost| 1e-6 * cost + 1e-30);
    assert_cells(&smooth, &graph, |smooth, graph| {
        smooth <= graph || (smooth.is_nan() && graph.is_nan())
    });
    Ok(())
}

fn graph_is_dijkstra_and_smooth_is_never_above_it(device: &Device) -> Outcome {
    AWKWARD_SIZES[..6]
        .iter()
        .try_for_each(|&size| check_against_dijkstra(device, size, &rough(size, 1)))
}

fn graph_is_dijkstra_on_real_slopes(device: &Device) -> Outcome {
    let tile = Raster::open(public_raster("N44W072.hgt"))?;
    let slopes = rasterkern::slope(&tile.read(device, 1)?, &SlopeOptions::new(tile.geometry()))?;
    check_against_dijkstra(
        device,
        tile.size(),
        &Vec::from_iter(slopes.into_vec()?.into_iter().map(|it| it + 1.0)),
    )
}

fn a_thin_diagonal_is_a_road_or_a_wall(device: &Device) -> Outcome {
    let size = Size::new(201, 201);
    for method in METHODS {
        let road = cells(size, |[x, y]| if x == y { 1.0 } else { 50.0 });
        let end = solve(device, size, &road, &[[0, 0]], &by(method, UNIT))?[size.cells() - 1];
        assert!((end - 282.843).abs() < 1e-3, "{end}");
        let (size, source) = (Size::new(50, 50), [[24, 22]]);
        let wall = cells(size, |[x, y]| if x == y { f32::NAN } else { 1.0 });
        let costs = solve(device, size, &wall, &source, &by(method, UNIT))?;
        assert_cells(&costs, &cells(size, |[x, y]| x <= y), |cost, is_behind| {
            cost.is_nan() == is_behind
        });
    }
    Ok(())
}

fn fronts_refract_by_snells_law(device: &Device) -> Outcome {
    let size = Size::new(300, 240);
    let friction = cells(size, |[_, y]| if y < 120 { 1.0 } else { 2.0 });
    let costs = solve(device, size, &friction, &[[40, 30]], &CostOptions::new(UNIT))?;
    for index in (120 * size.width..size.cells()).step_by(11) {
        let (x, y) = ((index % size.width) as f64, (index / size.width) as f64);
        let through = |at: f64| (at - 40.0).hypot(119.5 - 30.0) + 2.0 * (x - at).hypot(y - 119.5);
        let fermat = (0..3000).map(|it| through(f64::from(it) / 10.0)).fold(f64::MAX, f64::min);
        assert!(
            (f64::from(costs[index]) / fermat - 1.0).abs() < 0.01,
            "{} at {x}, {y}, not {fermat}",
            costs[index]
        );
    }
    Ok(())
}

fn a_serpentine_is_followed_to_its_end(device: &Device) -> Outcome {
    let size = Size::new(1024, 1024);
    let friction = Vec::from_iter(serpentine(size).into_iter().map(|it| it * 0.1));
    let expected = dijkstra(size, &friction);
    for method in METHODS {
        let costs =
            solve(device, size, &friction, &[[0, 0]], &by(method, Geometry::planar(30.0, 20.0)))?;
        assert_cells(&costs, &friction, |cost, friction| cost.is_nan() == friction.is_nan());
        assert_close(&costs, &expected, |cost| {
            cost * if method == CostMethod::Graph { 1e-6 } else { 0.02 }
        });
    }
    Ok(())
}

fn walking_has_toblers_speeds(device: &Device) -> Outcome {
    let size = Size::new(41, 9);
    let heights = Grid::from_vec(device, size, cells(size, |[x, _]| 10.0 * x as f32))?;
    for method in METHODS {
        let ends = |travel| {
            let mut options = by(method, Geometry::planar(100.0, 250.0));
            (options.elevation, options.travel) = (Some(&heights), travel);
            let costs = solve(device, size, &vec![1.0; size.cells()], &[[20, 4]], &options)?;
            Ok::<_, rasterkern::Error>([[40, 4], [0, 4]].map(|[x, y]| costs[y * size.width + x]))
        };
        let speeds = |seconds: [f32; 2]| seconds.map(|it| 7200.0 / it);
        assert_close(&speeds(ends(Travel::WalkAway)?), &[3.549, 5.037], |_| 1e-3);
        assert_close(&speeds(ends(Travel::WalkTowards)?), &[5.037, 3.549], |_| 1e-3);
        assert_close(&ends(Travel::Length)?, &[2000_f64.hypot(200.0); 2], |_| 1e-2);
        let (level, mut options) =
            (Grid::filled(device, size, 7.0)?, by(method, Geometry::planar(100.0, 250.0)));
        (options.elevation, options.travel) = (Some(&level), Travel::WalkAway);
        assert_close(
            &[7200.0 / solve(device, size, &vec![1.0; size.cells()], &[[20, 0]], &options)?[0]],
            &[5.037],
            |_| 1e-3,
        );
    }
    Ok(())
}

fn a_greatest_cost_is_inclusive(device: &Device) -> Outcome {
    let (size, mut options) = (Size::new(70, 50), CostOptions::new(UNIT));
    let all = solve(device, size, &rough(size, 2), &[[0, 0]], &options)?;
    let most =
        all[size.cells() / 2..].iter().copied().find(|it| !it.is_nan()).ok_or("none is reached")?;
    options.max_cost = Some(most.into());
    let kept = Vec::from_iter(all.iter().map(|&it| if it <= most { it } else { f32::NAN }));
    assert_identical(&solve(device, size, &rough(size, 2), &[[0, 0]], &options)?, &kept);
    Ok(())
}

/// The front is then larger than the room that a GPU has for it at first.
fn a_crowd_of_sources_is_each_by_itself(device: &Device) -> Outcome {
    let size = Size::new(150, 120);
    let (friction, sources) =
        (Grid::filled(device, size, 2.0)?, cells(size, |[x, _]| u8::from(x % 3 == 0)));
    let costs =
        cost(&friction, &Grid::from_slice(device, size, &sources)?, &by(CostMethod::Graph, UNIT))?;
    assert_identical(
        &costs.into_vec()?,
        &cells(size, |[x, _]| if x == 149 { 4.0 } else { 2.0 * f32::from(x % 3 > 0) }),
    );
    Ok(())
}

fn what_cannot_be_solved_is_refused(device: &Device) -> Outcome {
    let (size, mut options) = (Size::new(3, 1), CostOptions::new(UNIT));
    for (friction, sources, words) in [
        ([1.0, 1.0, -1.0], &[[0, 0]][..], "negative at column 2, row 0"),
        ([1.0, f32::NAN, 1.0], &[[1, 0]], "column 1, row 0, and no other is left"),
        ([1.0; 3], &[], "no cell is a source"),
    ] {
        let error = solve(device, size, &friction, sources, &options).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    options.travel = Travel::WalkAway;
    assert!(
        solve(device, size, &[1.0; 3], &[[0, 0]], &options)
            .unwrap_err()
            .to_string()
            .contains("elevation")
    );
    Ok(())
}

fn the_gpu_has_the_bits_of_the_cpu(gpu: &Device) -> Outcome {
    let (mut random, is_small) = (
        fastrand::Rng::with_seed(3),
        is_emulated(gpu) || std::env::var_os("RASTERKERN_SANITIZING").is_some(),
    );
    for round in 0..if is_small { 8 } else { 48 } {
        let most = if is_small { 80 } else { 700 };
        let size = Size::new(random.usize(20..most), random.usize(20..most));
        let geometry =
            [UNIT, rotated(30.0, 7.0, 40.0), globe(0.0, 60.0, 360.0 / size.width as f64)]
                [round % 3];
        let size = Size::new(
            size.width,
            if round % 3 == 2 { size.height.min(size.width / 3) } else { size.height },
        );
        let sources = Vec::from_iter(
            (0..[0, 3, 40][round / 2 % 3])
                .map(|_| [random.usize(..size.width), random.usize(..size.height)])
                .chain([[0, 0]]),
        );
        let heights = cells(size, |[x, y]| 20.0 * (x as f32 / 11.0).sin() * (y as f32 / 5.0).sin());
        let on = |device: &Device| {
            let (heights, mut options) =
                (Grid::from_slice(device, size, &heights)?, by(METHODS[round / 4 % 2], geometry));
            options.elevation = (round % 4 > 0).then_some(&heights);
            options.travel =
                [Travel::Length, Travel::Length, Travel::WalkAway, Travel::WalkTowards][round % 4];
            solve(device, size, &rough(size, round as u64), &sources, &options)
        };
        assert_identical(&on(gpu)?, &on(&Device::cpu())?);
    }
    Ok(())
}

/// The front has more cells than a GPU has threads at once.
fn racing_warps_lose_no_offer(gpu: &Device) -> Outcome {
    let (size, mut random) = (Size::new(3000, 3000), fastrand::Rng::with_seed(4));
    let friction = Vec::from_iter((0..size.cells()).map(|_| 1.0 + 9.0 * random.f32()));
    let sources = Vec::from_iter((0..1000).map(|_| [random.usize(..3000), random.usize(..3000)]));
    let on = |device: &Device| solve(device, size, &friction, &sources, &CostOptions::new(UNIT));
    let expected = on(&Device::cpu())?;
    for _ in 0..10 {
        assert_identical(&on(gpu)?, &expected);
    }
    Ok(())
}
