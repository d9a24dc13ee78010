//! Takes chosen files out of anyone's zip or tar archive, within limits.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use percent_encoding::percent_decode_str;

use crate::{Error, Result};

const MOST_BYTES: u64 = 8 << 30;
const MOST_FILES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Zip,
    Gzip,
    Tar,
}

impl Format {
    /// The format of a file that begins with these bytes.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'P', b'K', ..] => Some(Self::Zip),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            _ => (bytes.get(257..262) == Some(b"ustar")).then_some(Self::Tar),
        }
    }
}

/// A file of an archive.
#[derive(Debug)]
pub struct Member {
    /// Its path in the archive.
    pub name: String,
    /// Where its contents now are. An archive's own paths are never written to.
    pub path: PathBuf,
}

/// Writes the files whose paths are `wanted` into `folder`. A link counts as a copy of its target.
pub fn unpack(
    archive: &Path,
    format: Format,
    folder: &Path,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Member>> {
    let file = BufReader::with_capacity(256 << 10, fs_err::File::open(archive)?.into_file());
    let mut sink = Sink { folder, wanted, members: Vec::new(), bytes: 0, files: 0 };
    let result = match format {
        Format::Zip => sink.zip(file),
        Format::Gzip => sink.tar(MultiGzDecoder::new(file)),
        Format::Tar => sink.tar(file),
    };
    result.map(|()| sink.members).map_err(|error| match error.hint {
        Some(_) => error,
        None => Error::new("the archive is truncated or damaged")
            .because(error.message)
            .hint("download or pack it again"),
    })
}

struct Sink<'a> {
    folder: &'a Path,
    wanted: &'a dyn Fn(&str) -> bool,
    members: Vec<Member>,
    bytes: u64,
    files: usize,
}

impl Sink<'_> {
    fn zip(&mut self, file: impl Read + io::Seek) -> Result<()> {
        let mut zip = zip::ZipArchive::new(file)?;
        for index in 0..zip.len() {
            self.count(zip.by_index_data(index)?.size())?;
        }
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            let name = percent_decode_str(&entry.name()?).decode_utf8_lossy().into_owned();
            if entry.is_file() {
                // One byte more than the stated size reaches the end, where the checksum is tested.
                let limit = entry.size() + 1;
                self.take(name, entry.take(limit))?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, stream: impl Read) -> Result<()> {
        let mut tar = tar::Archive::new(stream.take(2 * MOST_BYTES));
        let mut links = Vec::new();
        for entry in tar.entries()? {
            let entry = entry?;
            self.count(entry.size())?;
            let name = entry.path()?.to_string_lossy().into_owned();
            match entry.link_name()?.and_then(|target| Some(target.file_name()?.to_owned())) {
                Some(target) => links.push((Path::new(&name).with_file_name(target), name)),
                None if entry.header().entry_type().is_file() => self.take(name, entry)?,
                None => {}
            }
        }
        // gzip's checksum comes after the end of the tar.
        io::copy(&mut tar.into_inner(), &mut io::sink())?;
        // libfoo.so leads to libfoo.so.1, which leads to the file.
        let named = |member: &Member| (PathBuf::from(&member.name), member.path.clone());
        let mut contents: BTreeMap<_, _> = self.members.iter().map(named).collect();
        for _ in 0..3 {
            links.retain(|(target, name)| {
                let Some(path) = contents.get(target).cloned() else { return true };
                contents.insert(name.into(), path.clone());
                self.members.push(Member { name: name.clone(), path });
                false
            });
        }
        Ok(())
    }

    fn count(&mut self, size: u64) -> Result<()> {
        (self.bytes, self.files) = (self.bytes.saturating_add(size), self.files + 1);
        if self.bytes > MOST_BYTES || self.files > MOST_FILES {
            let gib = MOST_BYTES >> 30;
            return Err(Error::new("the archive is too large")
                .because(format!("it unpacks to more than {gib} GiB or {MOST_FILES} files"))
                .hint("unpack it yourself, and inspect the library"));
        }
        Ok(())
    }

    fn take(&mut self, name: String, mut contents: impl Read) -> Result<()> {
        if !(self.wanted)(&name) {
            // Reading it is what shows that it is whole.
            return Ok(io::copy(&mut contents, &mut io::sink()).map(drop)?);
        }
        let path = self.folder.join(self.members.len().to_string());
        let mut file = io::BufWriter::with_capacity(256 << 10, fs_err::File::create(&path)?);
        io::copy(&mut contents, &mut file)?;
        self.members.push(Member { name, path });
        Ok(io::Write::flush(&mut file)?)
    }
}
