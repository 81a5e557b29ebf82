//! Writing a tiled GeoTIFF or a COG from all cores, in one pass.
//!
//! GDAL first writes a skeleton, with every tag and sidecar but no tiles. From then on any thread may
//! bring any window: it encodes the tiles that the window completes, and likewise their overviews. A
//! tile's place in the file follows from its number, so the bytes do not depend on what came when.

mod codec;
mod depot;
mod directory;
mod mapping;
mod pieces;
mod placer;
mod recipe;
mod recode;
mod resample;
mod tiling;
mod trial;
mod turnstile;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use kernels_gpu::with_cell_type;

use self::codec::{Codec, Row, Scratch};
use self::depot::Depot;
use self::directory::{Directory, FRAME, Span};
use self::pieces::{Assembly, Planes};
use self::placer::Placer;
pub(super) use self::recipe::Recipe;
use self::recode::Recoding;
use self::resample::Reduction;
use self::tiling::Tiling;
use self::trial::Trial;
use self::turnstile::Turnstile;
use super::Blueprint;
use crate::Size;
use crate::device::cpu;
use crate::grid::Window;
use crate::grid::encoding::Encoding;

/// Tiles that are not compressed start on a page of the system's cache, which is then written whole.
const PAGE: u64 = 4096;
/// Beyond so many bytes of tiles, compressed or not, a file might need BigTIFF.
const CLASSIC_BYTES: u64 = 2_700_000_000;

/// What encoding may take under any cap. Under a larger one, it may take a quarter.
const OWN_MEMORY: u64 = 16 << 20;

/// All that is settled before the first cell.
#[derive(Clone)]
pub(super) struct Layout {
    path: PathBuf,
    recipe: Recipe,
    directory: Directory,
    tiling: Tiling,
    encoding: Encoding,
    /// For all threads' encoding together.
    memory: u64,
}

pub(super) struct Writer {
    layout: Layout,
    codec: Option<Codec>,
    trial: Option<Trial>,
    placer: Placer,
    depot: Depot,
    /// By the tile's number.
    tiles: Assembly<usize>,
    /// What a tile of an overview draws on, by its number and a band.
    sources: Assembly<(usize, usize)>,
    /// For putting pieces together; and for a tile's cells, their differences, and what is written.
    encoders: Turnstile<(Scratch, [Scratch; 3])>,
}

impl Layout {
    /// Takes over from the recipe's skeleton, which has tiles of this size, and removes it.
    pub fn of(path: &Path, recipe: Recipe, tile: Size, blueprint: &Blueprint) -> io::Result<Self> {
        let directory = Directory::parse(&fs::read(path)?);
        let directory = directory.ok_or_else(|| io::Error::other("GDAL has written no TIFF"))?;
        // A file that is cut short instead would have ext4 write all of it out when it is closed.
        fs::remove_file(path)?;
        let (size, bands) = (blueprint.georeference.size, blueprint.labels.bands());
        let samples = if directory.is_planar() { 1 } else { bands };
        let mut tiling = Tiling::new(size, tile, samples, bands / samples, blueprint.bands_in_turn);
        if recipe.has_overviews() {
            tiling.add_overviews();
        }
        let memory = (blueprint.memory / 4).max(OWN_MEMORY);
        let mut layout = Self {
            path: path.into(),
            recipe,
            directory,
            tiling,
            encoding: blueprint.encoding,
            memory,
        };
        // GDAL's estimate leaves out the padding of the tiles.
        let bytes = (layout.tile_bytes() as u64).saturating_mul(layout.tiling.count_from(0) as u64);
        layout.directory.is_big |=
            bytes > CLASSIC_BYTES && layout.recipe.skeleton.option("BIGTIFF").is_none();
        Ok(layout)
    }

    fn row(&self) -> Row {
        let (cell_bytes, samples) = (self.encoding.cell_type.bytes(), self.tiling.samples);
        Row { cell_bytes, samples, bytes: self.tiling.tile.width * samples * cell_bytes }
    }

    fn tile_bytes(&self) -> usize {
        self.row().bytes.saturating_mul(self.tiling.tile.height)
    }

    /// The memory that a thread takes while it encodes.
    pub fn working_bytes(&self) -> u64 {
        let (tile, bands) = (self.tiling.tile.cells() as u64, self.tiling.samples as u64);
        // The tile as it is put together, interleaved, predicted and compressed; an overview's source.
        let copies = if self.recipe.codec.is_some() { 4 } else { 2 };
        let planes = copies * bands + if self.tiling.levels.len() > 1 { 5 } else { 0 };
        tile.saturating_mul(planes * self.encoding.cell_type.bytes() as u64)
    }

    fn encoders(&self) -> usize {
        let most = self.recipe.threads.unwrap_or(rayon::max_num_threads().min(1024));
        most.min((self.memory / self.working_bytes()) as usize)
    }

    /// The bytes before a tile, and after it.
    fn frame(&self) -> usize {
        if self.recipe.is_cog { FRAME } else { 0 }
    }

    fn header(&self, span_of: impl Fn(usize) -> Span) -> Vec<u8> {
        let tiling = &self.tiling;
        let image = |(level, &size)| {
            let numbers =
                tiling.listed(level).map(|(tile, plane)| tiling.number(level, tile, plane));
            (size, numbers.map(&span_of).collect())
        };
        let images = Vec::from_iter(tiling.levels.iter().enumerate().map(image));
        self.directory.header(&images, self.recipe.is_cog)
    }
}

impl Writer {
    pub fn create(mut layout: Layout) -> io::Result<Self> {
        let (Recipe { codec, faster, .. }, tiles) =
            (layout.recipe.clone(), layout.tiling.count_from(0));
        let trial = faster
            .clone()
            .zip(codec.clone())
            .map(|(faster, usual)| Trial::new(faster, usual, tiles));
        let codec = faster.or(codec);
        codec.iter().for_each(|codec| layout.directory.set_predictor(codec.predictor as u16));

        let fixed_len =
            codec.is_none().then_some((layout.tile_bytes() + 2 * layout.frame()) as u64);
        let alignment =
            if fixed_len.is_some_and(|len| len.is_multiple_of(PAGE)) { PAGE } else { 1 };
        let start = (layout.header(|_| Span::default()).len() as u64).next_multiple_of(alignment);
        let file = File::create_new(&layout.path)?;
        let mut placer = Placer::new(file, start, tiles, fixed_len, layout.directory.is_big);
        placer.prepare(layout.encoders().min(rayon::current_num_threads()), layout.memory);
        Ok(Self {
            codec,
            trial,
            placer,
            depot: Depot::new(layout.path.with_file_name(".")),
            tiles: Assembly::default(),
            sources: Assembly::default(),
            encoders: Turnstile::new(layout.encoders()),
            layout,
        })
    }

    /// Lets it keep so many more bytes in memory, of those that come before their turn.
    pub fn lend(&self, bytes: u64) {
        self.depot.lend(bytes);
    }

    /// What the threads take together while they encode.
    pub fn working_bytes(&self) -> u64 {
        self.layout.working_bytes()
            * self.layout.encoders().clamp(1, rayon::current_num_threads()) as u64
    }

    /// The most that are worth setting to work on one window. Where tiles are only copied, into a file that
    /// takes one write at a time, a third thread would only spin on its lock.
    pub fn threads(&self) -> usize {
        let only_copies = self.codec.is_none() && self.layout.tiling.levels.len() == 1;
        self.layout.encoders().min(if only_copies && self.placer.takes_turns() {
            2
        } else {
            usize::MAX
        })
    }

    /// Writes a window of some bands, counted from 0. Each cell must be written once.
    pub fn write(&self, window: Window, first_band: usize, bands: &[&[u8]]) -> io::Result<()> {
        let cell_bytes = self.layout.encoding.cell_type.bytes();
        self.write_level(0, Planes { window, first_band, bands, cell_bytes })
    }

    fn write_level(&self, level: usize, cells: Planes) -> io::Result<()> {
        let tiling = &self.layout.tiling;
        let planes = tiling.planes_of(cells.band_range());
        let tiles = tiling.touching(level, cells.window);
        let tiles = tiles.flat_map(|tile| planes.clone().map(move |plane| (tile, plane, None)));

        let reduction = self.layout.recipe.overviews.zip(tiling.levels.get(level + 1));
        let reduction =
            reduction.map(|(kernel, &to)| Reduction { kernel, from: tiling.levels[level], to });
        let reduced =
            reduction.into_iter().flat_map(|it| tiling.touching(level + 1, it.reach(cells.window)));
        let reduced =
            reduced.flat_map(|tile| cells.band_range().map(move |band| (tile, band, reduction)));

        // Threads take them in order, so that few tiles come early.
        cpu::share_out(tiles.chain(reduced), self.threads(), |(tile, index, reduction)| {
            match reduction {
                None => self.add_to_tile(level, tile, index, cells),
                Some(reduction) => self.add_to_overview(level + 1, tile, index, reduction, cells),
            }
        })
    }

    fn add_to_tile(
        &self,
        level: usize,
        tile: Window,
        plane: usize,
        cells: Planes,
    ) -> io::Result<()> {
        let tiling = &self.layout.tiling;
        let number = tiling.number(level, tile, plane);
        self.encoders.pass(|(room, scratch)| {
            self.tiles.add(
                (number, tile, tiling.bands_of(plane)),
                cells,
                &self.depot,
                room,
                |cells| {
                    let bytes = self.encode(number, tile, plane, cells, scratch)?;
                    self.placer.place(number, bytes, &self.depot)
                },
            )
        })
    }

    fn add_to_overview(
        &self,
        level: usize,
        tile: Window,
        band: usize,
        reduction: Reduction,
        cells: Planes,
    ) -> io::Result<()> {
        let (key, mut reduced) = ((self.layout.tiling.number(level, tile, 0), band), None);
        let wanted = (key, reduction.source(tile), band..band + 1);
        let reduce = |cells: Planes| {
            reduced = Some(reduction.apply(tile, cells, band, self.layout.encoding));
            Ok(())
        };
        self.encoders
            .pass(|(room, _)| self.sources.add(wanted, cells, &self.depot, room, reduce))?;
        let Some(reduced) = reduced else { return Ok(()) };
        self.write_level(
            level,
            Planes { window: tile, first_band: band, bands: &[&reduced], ..cells },
        )
    }

    /// A tile as it is in the file.
    fn encode<'a>(
        &self,
        number: usize,
        tile: Window,
        plane: usize,
        cells: Planes,
        [raw, differences, out]: &'a mut [Scratch; 3],
    ) -> io::Result<&'a [u8]> {
        let (row, len, frame) = (self.layout.row(), self.layout.tile_bytes(), self.layout.frame());
        let (out, len) = match &self.codec {
            None => {
                let out = out.bytes(len + 2 * frame);
                self.gather(tile, plane, cells, &mut out[frame..][..len]);
                (out, len)
            }
            Some(codec) => {
                let (raw, out) = (raw.bytes(len), out.bytes(Codec::bound(len) + 2 * frame));
                self.gather(tile, plane, cells, raw);
                self.trial
                    .iter()
                    .try_for_each(|it| it.sample(number, raw, row, differences, out))?;
                let len =
                    codec.encode(raw, row, differences, &mut out[frame..][..Codec::bound(len)])?;
                (out, len)
            }
        };
        let framed = &mut out[..len + 2 * frame];
        if frame > 0 {
            directory::frame(framed);
        }
        Ok(framed)
    }

    /// Interleaves a tile's bands, and pads it with zeros.
    fn gather(&self, tile: Window, plane: usize, cells: Planes, out: &mut [u8]) {
        let (Layout { tiling, encoding, .. }, row) = (&self.layout, self.layout.row());
        if tile.size != tiling.tile {
            out.fill(0);
        }
        let mut bands = Vec::from_iter(tiling.bands_of(plane).map(|band| cells.rows(band, tile)));
        for out in out.chunks_mut(row.bytes) {
            for (sample, from) in bands.iter_mut().filter_map(Iterator::next).enumerate() {
                if row.samples == 1 {
                    out[..from.len()].copy_from_slice(from);
                    continue;
                }
                with_cell_type!(encoding.cell_type, T => {
                    let pixels = out.as_chunks_mut::<{ size_of::<T>() }>().0.chunks_exact_mut(row.samples);
                    pixels.zip(from.as_chunks().0).for_each(|(pixel, cell)| pixel[sample] = *cell);
                });
            }
        }
    }

    /// Makes the file whole. If the faster codec has made it too large, the result is how to write it again.
    pub fn finish(self) -> io::Result<Option<Recoding>> {
        let Self { mut layout, trial, placer, depot, .. } = self;
        let (file, spans) = placer.finish();
        if spans.len() != layout.tiling.count_from(0) {
            return Err(io::Error::other("some of its cells were never computed"));
        }
        let frame = layout.frame() as u64;
        let unframed = |number: usize| Span {
            offset: spans[number].offset + frame,
            len: spans[number].len - 2 * frame,
        };
        file.write_all_at(&layout.header(unframed), 0)?;
        // A network's file system may report a full disk only now.
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { rustix::io::try_close(std::os::fd::IntoRawFd::into_raw_fd(file)) }?;
        layout.recipe.faster = None;
        Ok(trial.filter(|trial| !trial.is_won()).map(|_| Recoding { layout, depot }))
    }
}
