//! The exact surfaces, by a direct solve of the least-squares problem that defines them.

use rasterkern::{FillMethod, Size};

/// The distance over which `smooth` lets a slope die away, in cells.
const TENSION_CELLS: f64 = 6.0;

/// Fills the cells that are NaN, but for those that are `left` out of the surface.
///
/// `cell(y)` is the width and height of a cell whose centre is `y` rows below the top edge.
pub fn solve(
    size: Size,
    cells: &[f32],
    left: &[bool],
    method: FillMethod,
    cell: impl Fn(f64) -> [f64; 2],
) -> Vec<f64> {
    let mut values: Vec<f64> = cells.iter().map(|&cell| cell.into()).collect();
    let unknowns: Vec<usize> =
        (0..cells.len()).filter(|&i| cells[i].is_nan() && !left[i]).collect();
    let mut system = Banded::new(unknowns.len(), 2 * size.width + 1);

    let unit = cell(size.height as f64 / 2.0).iter().product::<f64>().sqrt();
    let (bend, stretch) = match method {
        FillMethod::Laplace => (0.0, 1.0),
        _ => (1.0, 1.0 / (TENSION_CELLS * unit).powi(2)),
    };
    for (y, x) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (y, x))) {
        // Adds weight × area × (a derivative)², for a derivative centred `down` rows below this cell.
        let mut add = |weight: f64, down: f64, order: [i32; 2], taps: &[(usize, usize, f64)]| {
            let index = |&(dx, dy, _): &(usize, usize, f64)| (y + dy) * size.width + x + dx;
            if !taps
                .iter()
                .all(|t| x + t.0 < size.width && y + t.1 < size.height && !left[index(t)])
            {
                return;
            }
            let [width, height] = cell(y as f64 + 0.5 + down);
            let weight =
                weight * width * height / (width.powi(order[0]) * height.powi(order[1])).powi(2);
            for (a, b) in taps.iter().flat_map(|a| taps.iter().map(move |b| (a, b))) {
                match [a, b].map(|tap| unknowns.binary_search(&index(tap))) {
                    [Ok(row), Ok(column)] => *system.at(row, column) += weight * a.2 * b.2,
                    [Ok(row), _] => system.right[row] -= weight * a.2 * b.2 * values[index(b)],
                    _ => {}
                }
            }
        };
        add(stretch, 0.0, [1, 0], &[(0, 0, -1.0), (1, 0, 1.0)]);
        add(stretch, 0.5, [0, 1], &[(0, 0, -1.0), (0, 1, 1.0)]);
        add(bend, 0.0, [2, 0], &[(0, 0, 1.0), (1, 0, -2.0), (2, 0, 1.0)]);
        add(bend, 1.0, [0, 2], &[(0, 0, 1.0), (0, 1, -2.0), (0, 2, 1.0)]);
        add(2.0 * bend, 0.5, [1, 1], &[(0, 0, 1.0), (1, 0, -1.0), (0, 1, -1.0), (1, 1, 1.0)]);
    }
    unknowns.iter().zip(system.solve()).for_each(|(&index, value)| values[index] = value);
    values
}

/// Linear equations in which no entry is more than `band` from the diagonal.
struct Banded {
    band: usize,
    entries: Vec<f64>,
    right: Vec<f64>,
}

impl Banded {
    fn new(len: usize, band: usize) -> Self {
        let band = band.min(len);
        Self { band, entries: vec![0.0; len * (2 * band + 1)], right: vec![0.0; len] }
    }

    fn at(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.entries[row * (2 * self.band + 1) + self.band + column - row]
    }

    /// Gaussian elimination, which needs no pivoting on a positive definite matrix.
    fn solve(mut self) -> Vec<f64> {
        let (len, band) = (self.right.len(), self.band);
        let after = |pivot: usize| pivot + 1..len.min(pivot + band + 1);
        for pivot in 0..len {
            for row in after(pivot) {
                let factor = *self.at(row, pivot) / *self.at(pivot, pivot);
                for column in after(pivot).take_while(|_| factor != 0.0) {
                    *self.at(row, column) -= factor * *self.at(pivot, column);
                }
                self.right[row] -= factor * self.right[pivot];
            }
        }
        for pivot in (0..len).rev() {
            for column in after(pivot) {
                self.right[pivot] -= *self.at(pivot, column) * self.right[column];
            }
            self.right[pivot] /= *self.at(pivot, pivot);
        }
        self.right
    }
}

/// Which cells are in a void that touches the border, by flooding from it.
pub fn open_voids(size: Size, cells: &[f32]) -> Vec<bool> {
    let Size { width, height } = size;
    let on_border =
        |i: &usize| [0, width - 1].contains(&(i % width)) || [0, height - 1].contains(&(i / width));
    let mut next: Vec<usize> = (0..cells.len()).filter(on_border).collect();
    let mut open = vec![false; cells.len()];
    while let Some(i) = next.pop() {
        if cells[i].is_nan() && !std::mem::replace(&mut open[i], true) {
            next.extend((i % width > 0).then(|| i - 1));
            next.extend((i % width + 1 < width).then(|| i + 1));
            next.extend(i.checked_sub(width));
            next.extend((i + width < cells.len()).then(|| i + width));
        }
    }
    open
}
