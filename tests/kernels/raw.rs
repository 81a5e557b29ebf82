//! Raw kernels and the intrinsics. The same answers on both devices show that the emulation is true.

use kernels_gpu::{RawKernel, Shape, SpanMut};
use probes::raw::{ANSWERS, ATOMICS, Atomics, EXCHANGES, PLACES, SHARED_BYTES, SHARING};
use rasterkern::{Device, Error, Grid, Size};

use super::PTX;
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    suite.on_each_device(threads_know_their_places);
    suite.on_each_device(lanes_exchange_words_and_votes);
    suite.on_each_device(shared_arrays_are_apart);
    suite.on_each_device(atomics_lose_nothing);
    suite.once(a_launch_beyond_the_limits_is_refused);
}

/// Each thread's.
fn answers(
    device: &Device,
    kernel: RawKernel<SpanMut<u32>>,
    shape: Shape,
) -> rasterkern::Result<Vec<[u32; ANSWERS]>> {
    let threads: u32 = shape.grid.iter().chain(&shape.block).product();
    let mut out = Grid::filled(device, Size::new(ANSWERS, threads as usize), 99)?;
    // SAFETY: there are words for each thread, and the callers give the blocks that their kernels ask for.
    unsafe { PTX.launch(device, kernel, shape, out.span_mut()?)? };
    Ok(out.to_vec()?.as_chunks().0.into())
}

fn threads_know_their_places(device: &Device) -> Outcome {
    for (index, words) in (0..).zip(answers(device, PLACES, Shape::new([2, 3, 2], [5, 4, 3]))?) {
        let (thread, block) = (index % 60, index / 60);
        let (place, block) =
            ([thread % 5, thread / 5 % 4, thread / 20], [block % 2, block / 2 % 3, block / 6]);
        let all = [block[0] * 5 + place[0], block[1] * 4 + place[1], block[2] * 3 + place[2]];
        assert_eq!(words[..12], [place, all, block, [2, 3, 2]].concat());
        assert_eq!(words[12..], [thread % 32, (index == 0).into(), 10, all[0]]);
    }
    Ok(())
}

fn lanes_exchange_words_and_votes(device: &Device) -> Outcome {
    for (index, words) in (0_u32..).zip(answers(device, EXCHANGES, Shape::new([2], [32, 2]))?) {
        let lane = index % 32;
        let peers = || (0..32_u32).filter(move |other| other % 3 == lane % 3);
        let (mask, has_below, has_above) =
            (peers().map(|it| 1 << it).sum::<u32>(), lane % 8 >= 3, lane % 8 < 5);
        let expected = [
            if has_below { lane - 3 } else { lane }.pow(2),
            has_below.into(),
            if has_above { lane + 3 } else { lane }.pow(2),
            has_above.into(),
            (lane ^ 5).pow(2) + 1,
            (lane / 16 * 16 + 2).pow(2),
            mask & 0xFFFF,
            [2, 0, 3][lane as usize % 3],
            0xF << (lane / 4 * 4),
            if lane % 3 == 1 { 0 } else { mask },
            (0..32).map(|it| it * it).sum(),
            peers().max().unwrap_or(0).pow(2).wrapping_neg(),
            1,
            48,
            1,
            2,
        ];
        assert_eq!(words, expected, "lane {lane}");
    }
    Ok(())
}

fn shared_arrays_are_apart(device: &Device) -> Outcome {
    for (index, words) in
        (0..).zip(answers(device, SHARING, Shape::new([3], [64]).with_shared_bytes(SHARED_BYTES))?)
    {
        let other = 63 - index % 64;
        assert_eq!(words[..4], [other + index / 64 * 100, 2 * other, 3 * other, 2016]);
    }
    Ok(())
}

fn atomics_lose_nothing(device: &Device) -> Outcome {
    const THREADS: u32 = 7 * 50;
    let (mut narrow, mut wide) = (
        Grid::filled(device, Size::new(8, 1), 0_u32)?,
        Grid::from_slice(device, Size::new(3, 1), &[0, 0, -1])?,
    );
    let (mut single, mut double) =
        (Grid::filled(device, Size::new(1, 1), 0.0)?, Grid::filled(device, Size::new(1, 1), 0.0)?);
    let atomics = Atomics {
        step: 3,
        narrow: narrow.span_mut()?.as_ptr(),
        wide: wide.span_mut()?,
        half: 0.5,
        single: single.span_mut()?,
        double: double.span_mut()?,
    };
    // SAFETY: the grids have those words.
    unsafe { PTX.launch(device, ATOMICS, Shape::new([7], [50]), atomics)? };
    let (narrow, xor) = (narrow.to_vec()?, (0..THREADS).fold(0, |all, it| all ^ it));
    let last = narrow[6];
    assert_eq!(
        narrow,
        [
            3 * THREADS,
            THREADS.wrapping_neg(),
            THREADS - 1,
            (1 << 20) - 1,
            xor,
            2 * THREADS,
            last,
            77
        ]
    );
    assert_eq!(
        wide.to_vec()?,
        [i64::from((1..=THREADS).sum::<u32>() - last) << 32, 1 - i64::from(THREADS), -1 << 40]
    );
    assert_eq!((single.to_vec()?, double.to_vec()?), (vec![175.0], vec![-87.5]));
    Ok(())
}

fn a_launch_beyond_the_limits_is_refused() -> Outcome {
    for shape in [
        Shape::new([1], [1025]),
        Shape::new([1, 1 << 16], [1]),
        Shape::new([1], [1]).with_shared_bytes(1 << 20),
    ] {
        assert!(matches!(
            answers(&Device::cpu(), PLACES, shape),
            Err(Error::InvalidArgument { .. })
        ));
    }
    Ok(())
}
