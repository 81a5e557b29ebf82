//! Safe kernels.

pub mod mixed {
    use kernels_gpu::Place;

    kernels_gpu::cell_kernel! {
        /// Inputs and results of every width, with and without missing cells.
        pub fn probe_mixed(a: u8, b: Option<i16>, c: u64, d: f64, place: Place) -> (i64, Option<u16>, f32, u32) {
            let sum = (c as i64).wrapping_add(a.into()).wrapping_add(b.unwrap_or(-7).into());
            let at = place.row() * 1000 + place.column();
            (sum, b.map(i16::unsigned_abs), (d / 3.0) as f32, at as u32)
        }
    }
}

pub mod ground {
    kernels_gpu::cell_kernel! {
        /// A cell's size.
        pub fn probe_ground(_cell: Option<f32>, place: kernels_gpu::Place) -> (f32, f32) {
            (place.cell_width(), place.cell_height())
        }
    }
}

/// Kernels whose result changes with each neighbour, with its place and with its absence.
macro_rules! checksums {
    ($($module:ident, $name:ident: $T:ty, $side:literal;)*) => {$(
        pub mod $module {
            kernels_gpu::cell_kernel! {
                pub fn $name(cells: kernels_gpu::Around<$T, $side>, extra: u8) -> u32 {
                    let mut sum = u32::from(extra);
                    for down in -($side / 2)..$side / 2 + 1 {
                        for right in -($side / 2)..$side / 2 + 1 {
                            sum = sum.wrapping_mul(31).wrapping_add(cells.get(right, down).map_or(12345, |it| it as u32));
                        }
                    }
                    sum >> 1
                }
            }
        }
    )*};
}

checksums! {
    side_1, probe_side_1: f32, 1;
    side_3, probe_side_3: u8, 3;
    side_5, probe_side_5: f64, 5;
    side_7, probe_side_7: i16, 7;
    side_15, probe_side_15: f32, 15;
    side_31, probe_side_31: u64, 31;
}

pub mod wave {
    use kernels_gpu::Around;

    kernels_gpu::cell_kernel! {
        /// Two results that feed back, neighbourhoods of two sizes, and an input that stays.
        pub fn probe_wave(now: Around<i32, 3>, before: Around<i32, 5>, drive: u8) -> (Option<i32>, i32) {
            let next = now.at(1, 0) + now.at(0, -1) - before.at(-2, 2) + i32::from(drive);
            ((next % 211 != 0).then_some(next % 1000), now.centre())
        }
    }
}

pub mod lookup {
    use kernels_gpu::Table;

    kernels_gpu::parameters! {
        /// One of each kind, with padding between them.
        pub struct Parameters {
            pub negate: bool = false,
            /// The value of each class.
            pub values: Table<f32, 8> = Table::new(&[1.0, 2.0]),
            pub shift: i8 = 0,
            pub line: [f64; 2] = [1.0, 0.0],
            sign: f32 = 0.0,
        }
        prepare = prepare;
    }

    fn prepare(parameters: &mut Parameters) -> Result<(), &'static str> {
        parameters.sign = if parameters.negate { -1.0 } else { 1.0 };
        if parameters.values.is_empty() { Err("there must be a value") } else { Ok(()) }
    }

    kernels_gpu::cell_kernel! {
        /// Reclassifies.
        pub fn probe_lookup(class: u8, p: &Parameters) -> Option<f64> {
            let value = p.values.get(usize::from(class).checked_add_signed(p.shift.into())?)?;
            Some(f64::from(p.sign * value) * p.line[0] + p.line[1])
        }
    }
}

pub mod statistics {
    kernels_gpu::reduction_kernel! {
        merge = |(sum, (least, most), count), (more, (low, high), others)| {
            (sum + more, (least.min(low), most.max(high)), count + others)
        };

        /// A sum whose bits show its order, and results whose bits do not.
        pub fn probe_statistics(cell: f32, weight: i16) -> (f32, (i16, i16), u64) {
            (cell * f32::from(weight), (weight, weight), 1)
        }
    }
}

pub mod lowest_land {
    kernels_gpu::reduction_kernel! {
        merge = i16::min;

        /// Leaves some cells out.
        pub fn probe_lowest_land(cell: i16) -> Option<i16> {
            (cell > 0).then_some(cell)
        }
    }
}

pub mod few_bins {
    kernels_gpu::histogram_kernel! {
        /// Counts in shared memory.
        pub fn probe_few_bins(cell: i16) -> kernels_gpu::Bin<50> {
            kernels_gpu::Bin::new(cell as usize)
        }
    }
}

pub mod many_bins {
    kernels_gpu::histogram_kernel! {
        /// Has more bins than shared memory takes.
        pub fn probe_many_bins(cell: u16) -> kernels_gpu::Bin<65536> {
            kernels_gpu::Bin::new(cell.into())
        }
    }
}
