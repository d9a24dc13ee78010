//! Compresses each large file once, on all cores, for every archive that holds it.
//!
//! A deflate block that ends in a sync flush ends on a byte boundary, so runs of such blocks can be
//! joined into one stream. Zip and gzip both hold plain deflate, and so can share them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;

use flate2::{Compress, Compression, Crc, FlushCompress};
use tempfile::NamedTempFile;

use crate::event::{Event, Reporter, Unit};
use crate::{Context, Error, Result};

/// An empty last block, which ends a stream.
pub const END: [u8; 2] = [0x03, 0x00];
/// Chunks have a fixed size, so that the bytes do not depend on the number of threads.
const CHUNK: u64 = 512 << 10;
/// How far back deflate can refer. Each chunk is given this much of the one before it.
const WINDOW: u64 = 32 << 10;
const LEVEL: u32 = 6;
/// More threads than this only wait for the disk, and each holds a few chunks in memory.
const MOST_THREADS: usize = 32;

/// A run of deflate blocks, without an end.
#[derive(Default)]
pub struct Blocks {
    start: u64,
    pub packed_size: u64,
    pub size: u64,
    pub crc: Crc,
}

/// The blocks of several files, in a temporary file.
pub struct Spool {
    file: NamedTempFile,
    blocks: BTreeMap<PathBuf, Blocks>,
}

impl Spool {
    pub fn compress(
        files: &BTreeSet<&Path>,
        scratch: &Path,
        jobs: usize,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let mut spool = Self { file: NamedTempFile::new_in(scratch)?, blocks: BTreeMap::new() };
        let (mut chunks, mut total) = (Vec::new(), 0);
        for path in files {
            let size = fs_err::metadata(path)?.len();
            chunks.extend((0..size).step_by(CHUNK as usize).map(|at| (*path, at, size - at)));
            spool.blocks.insert(path.into(), Blocks::default());
            total += size;
        }
        let threads = jobs.min(chunks.len()).clamp(1, MOST_THREADS);
        std::thread::scope(|scope| -> Result<()> {
            // Threads take chunks in turn, so reading their results in turn restores the order.
            let spawn = |first: usize| {
                let (sender, receiver) = sync_channel(3);
                let mut share = chunks.iter().skip(first).step_by(threads);
                scope.spawn(move || {
                    share.try_for_each(|&(path, at, rest)| {
                        sender.send(compress_chunk(path, at, rest.min(CHUNK))).ok()
                    })
                });
                receiver
            };
            let receivers: Vec<_> = (0..threads).map(spawn).collect();
            let (mut written, mut done) = (0, 0);
            for ((path, at, rest), receiver) in chunks.iter().zip(receivers.iter().cycle()) {
                let (packed, crc) = receiver.recv()??;
                spool.file.write_all(&packed)?;
                let blocks = spool.blocks.entry(path.into()).or_default();
                if *at == 0 {
                    (blocks.start, blocks.size) = (written, *rest);
                }
                blocks.packed_size += packed.len() as u64;
                blocks.crc.combine(&crc);
                written += packed.len() as u64;
                done += CHUNK.min(*rest);
                if at % (16 * CHUNK) == 0 || done == total {
                    let message = path.file_name().unwrap_or_default().display().to_string();
                    let (verb, unit) = ("Compressing", Unit::Bytes);
                    reporter.report(Event::Progress { verb, done, total, unit, message });
                }
            }
            Ok(())
        })?;
        Ok(spool)
    }

    pub fn blocks(&self, path: &Path) -> Result<&Blocks> {
        let missing = || Error::new(format!("{} was not compressed", path.display()));
        self.blocks.get(path).ok_or_else(missing)
    }

    pub fn reader(&self, blocks: &Blocks) -> io::Result<BufReader<io::Take<File>>> {
        let mut file = self.file.reopen()?;
        file.seek(SeekFrom::Start(blocks.start))?;
        Ok(BufReader::with_capacity(CHUNK as usize, file.take(blocks.packed_size)))
    }
}

fn compress_chunk(path: &Path, at: u64, size: u64) -> Result<(Vec<u8>, Crc)> {
    let before = at.min(WINDOW);
    let mut bytes = vec![0; (before + size) as usize];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut bytes, at - before));
    read.context(|| format!("could not read {}", path.display()))?;
    let (window, chunk) = bytes.split_at(before as usize);
    compress(window, chunk)
}

/// The blocks for `bytes`, which follow `window` in their stream, and the checksum of `bytes`.
pub fn compress(window: &[u8], bytes: &[u8]) -> Result<(Vec<u8>, Crc)> {
    // A used compressor's leftovers can sway its choices, so each chunk gets a new one.
    let mut compressor = Compress::new(Compression::new(LEVEL), false);
    if !window.is_empty() {
        compressor.set_dictionary(window)?;
    }
    // Deflate's worst case adds less than an eighth.
    let mut packed = Vec::with_capacity(bytes.len() + bytes.len() / 8 + 1024);
    compressor.compress_vec(bytes, &mut packed, FlushCompress::Sync)?;
    if compressor.total_in() != bytes.len() as u64 || packed.len() == packed.capacity() {
        return Err(Error::new("the compressor outgrew its worst case"));
    }
    let mut crc = Crc::new();
    crc.update(bytes);
    Ok((packed, crc))
}
