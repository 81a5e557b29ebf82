//! The filled cells, between the solver and the output. They wait in a nameless file beside it, since a
//! mosaic can have more of them than the memory holds.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::tiles::{Piece, Tiles};
use crate::files::Staged;
use crate::ops::fill::Runs;
use crate::{Error, Result};

/// What precedes a piece's cells in the file: their offset in the window and their length, in bytes.
type Header = [usize; 2];

pub(super) struct Patches {
    file: File,
    len: u64,
    /// For each window with filled cells, the parts of the file that hold them.
    index: HashMap<usize, Vec<Range<u64>>>,
    output: PathBuf,
}

impl Patches {
    pub fn beside(output: &Staged) -> Result<Self> {
        let file = tempfile::tempfile_in(output.scratch()?).map_err(|error| output.error(error))?;
        Ok(Self { file, len: 0, index: HashMap::new(), output: output.name().into() })
    }

    /// Forgets all cells, to make way for those of another band.
    pub fn clear(&mut self) {
        (self.len, self.index) = (0, HashMap::new());
    }

    /// Keeps the stored `cells` of a `set`, of `cell_bytes` each.
    pub fn add(
        &mut self,
        tiles: &Tiles,
        set: &Runs,
        cells: &[u8],
        cell_bytes: usize,
    ) -> Result<()> {
        let (set, windows) = tiles.cut(set);
        let mut record = Vec::new();
        for window in windows {
            record.clear();
            for piece in Piece::all(&set, window) {
                let header: Header = [piece.offset * cell_bytes, piece.cells * cell_bytes];
                record.extend_from_slice(bytemuck::bytes_of(&header));
                record.extend_from_slice(&cells[piece.number * cell_bytes..][..header[1]]);
            }
            self.file.write_all_at(&record, self.len).map_err(|error| self.error(error))?;
            let place = self.len..self.len + record.len() as u64;
            self.len = place.end;
            self.index.entry(tiles.number(window)).or_default().push(place);
        }
        Ok(())
    }

    /// Lays the filled cells over those of the window with this number.
    pub fn apply(&self, window: usize, cells: &mut [u8]) -> Result<()> {
        for place in self.index.get(&window).into_iter().flatten() {
            let mut record = vec![0; (place.end - place.start) as usize];
            self.file.read_exact_at(&mut record, place.start).map_err(|error| self.error(error))?;
            let mut rest = record.as_slice();
            while let Some((header, after)) = rest.split_at_checked(size_of::<Header>()) {
                let [offset, len]: Header = bytemuck::pod_read_unaligned(header);
                cells[offset..][..len].copy_from_slice(&after[..len]);
                rest = &after[len..];
            }
        }
        Ok(())
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::write(&self.output, cause)
    }
}
