//! The fat binary container: one module's images for several GPUs, each possibly compressed.

use std::borrow::Cow;

use memchr::memmem;
use object::elf::SHT_SYMTAB;
use object::read::elf::{FileHeader, Sym};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use serde::Serialize;

use super::CudaVersion;
use super::elf::{Header, LE, Names};
use crate::arch::{Arch, Suffix};
use crate::{Error, Result};

/// The magic number, then version 1 and a header of 16 bytes.
const START: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const IMAGE_HEADER: usize = 64;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const SPECIFIC: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;
/// The bit of `st_other` that marks a kernel in a cubin.
const ENTRY: u8 = 0x10;
/// The most bytes that are unpacked from one image.
const LARGEST_IMAGE: usize = 1 << 30;
/// One byte of LZ4 stands for no more than this many.
const LZ4_RATIO: usize = 255;

/// The form of an image's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Cubin,
    Ptx,
    /// Link-time IR and whatever else the driver cannot load by itself.
    Other,
}

/// A module's code for one architecture.
#[derive(Debug, Clone, Copy)]
pub struct Image<'a> {
    pub kind: Kind,
    pub arch: Arch,
    /// What it takes in the file, with its header.
    pub size: usize,
    pub unpacked_size: usize,
    /// For PTX, the version of the instruction set.
    version: (u16, u16),
    flags: u64,
    payload: &'a [u8],
}

pub fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&START[..4])
}

/// One module with the images of all `parts`, each of which is a module.
pub fn join(parts: &[Vec<u8>]) -> Result<Vec<u8>> {
    let bodies = parts.iter().map(|part| Some(split_body(part.strip_prefix(&START)?)?.0));
    let body = bodies.collect::<Option<Vec<_>>>().ok_or_else(damaged)?.concat();
    Ok([&START, &(body.len() as u64).to_le_bytes(), &body[..]].concat())
}

/// The modules in `bytes`, wherever they lie, each as its images.
pub fn modules(mut bytes: &[u8]) -> impl Iterator<Item = Result<Vec<Image<'_>>>> {
    let finder = memmem::Finder::new(&START);
    std::iter::from_fn(move || {
        bytes = &bytes[finder.find(bytes)? + START.len()..];
        let read = split_body(bytes).and_then(|(body, rest)| {
            let images = images(body)?;
            bytes = rest;
            Some(images)
        });
        Some(read.ok_or_else(damaged))
    })
}

/// The body of the module whose [`START`] came before `bytes`, and what follows it.
fn split_body(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u64::from_le_bytes(*size) as usize)
}

fn images(mut body: &[u8]) -> Option<Vec<Image<'_>>> {
    let mut images = Vec::new();
    while !body.is_empty() {
        let header = body.get(..IMAGE_HEADER)?;
        let field = |offset: usize, width: usize| {
            header[offset..offset + width].iter().rev().fold(0, |n, byte| n << 8 | u64::from(*byte))
        };
        let (start, flags) = (field(4, 4) as usize, field(40, 8));
        let size = start.checked_add(field(8, 8) as usize).filter(|_| start >= IMAGE_HEADER)?;
        let mut payload = body.get(start..size)?;
        let mut unpacked_size = payload.len();
        if flags & (LZ4 | ZSTD) != 0 {
            payload = payload.get(..field(16, 4) as usize)?;
            unpacked_size = field(56, 8) as usize;
        }
        let kind = match field(0, 2) {
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            _ => Kind::Other,
        };
        let suffix = match flags & (SPECIFIC | FAMILY) {
            0 => Suffix::None,
            FAMILY => Suffix::Family,
            _ => Suffix::Specific,
        };
        let arch = Arch { number: field(28, 2) as u16, suffix };
        let version = (field(26, 2) as u16, field(24, 2) as u16);
        images.push(Image { kind, arch, size, unpacked_size, version, flags, payload });
        body = &body[size..];
    }
    Some(images)
}

/// The image that is cheapest to unpack, cubins before PTX.
pub fn smallest<'a, 'b>(images: impl IntoIterator<Item = &'b Image<'a>>) -> Option<Image<'a>>
where
    'a: 'b,
{
    let readable = images.into_iter().filter(|image| image.kind != Kind::Other);
    readable.min_by_key(|image| (image.kind, image.unpacked_size)).copied()
}

impl<'a> Image<'a> {
    pub fn is_zstd(&self) -> bool {
        self.flags & ZSTD != 0
    }

    /// The toolkit that made this image. For a cubin this unpacks it.
    pub fn toolkit(&self) -> Option<CudaVersion> {
        if self.kind == Kind::Ptx {
            return Some(CudaVersion::of_ptx(self.version.0, self.version.1));
        }
        let cubin = self.unpack().ok()?;
        // Old cubins have the release in place of the ELF version, new ones in a note.
        let release = Header::parse(&*cubin).ok()?.e_version(LE) as u16;
        if release > 1 {
            return Some(CudaVersion::new(release / 10, release % 10));
        }
        let label = b"compilation tools, release ";
        let rest = &cubin[memmem::find(&cubin, label)? + label.len()..];
        let release = rest.split(|byte| *byte == b',').next()?;
        let (major, minor) = str::from_utf8(release).ok()?.split_once('.')?;
        Some(CudaVersion::new(major.parse().ok()?, minor.parse().ok()?))
    }

    /// The symbols of the kernels that this image defines.
    pub fn kernels(&self) -> Result<Vec<String>> {
        let code = self.unpack()?;
        let texts = Names::of(&code);
        if self.kind == Kind::Ptx {
            let label = b".entry ";
            let names = memmem::find_iter(&code, label).filter_map(|at| {
                code[at + label.len()..].split(|c| *c == b'(' || c.is_ascii_whitespace()).next()
            });
            return names.map(|name| texts.text(name)).collect();
        }
        let symbols =
            Header::parse(&*code)?.sections(LE, &*code)?.symbols(LE, &code, SHT_SYMTAB)?;
        let kernels = symbols.iter().filter(|s| s.st_other().0 & ENTRY != 0 && !s.is_undefined(LE));
        kernels.map(|symbol| texts.text(symbols.symbol_name(LE, symbol)?)).collect()
    }

    pub(crate) fn unpack(&self) -> Result<Cow<'a, [u8]>> {
        if self.flags & (LZ4 | ZSTD) == 0 {
            return Ok(self.payload.into());
        }
        if self.unpacked_size > LARGEST_IMAGE {
            let (arch, most) = (self.arch, LARGEST_IMAGE >> 30);
            return Err(Error::new(format!("its code for sm_{arch} unpacks to over {most} GiB"))
                .hint(
                    "spread the kernels over more files, or fill large device arrays at run time",
                ));
        }
        let unpack = if self.is_zstd() { unpack_zstd } else { unpack_lz4 };
        Ok(unpack(self.payload, self.unpacked_size).ok_or_else(damaged)?.into())
    }
}

/// Stops once there is more than `size`, whatever window the frame asks for.
fn unpack_zstd(mut packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(LARGEST_IMAGE as u64);
    decoder.init(&mut packed).ok()?;
    let strategy = BlockDecodingStrategy::UptoBytes(size + 1);
    let is_finished = decoder.decode_blocks(packed, strategy).ok()?;
    decoder.collect().filter(|code| is_finished && code.len() <= size)
}

fn unpack_lz4(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut code = vec![0; size.min(packed.len() * LZ4_RATIO)];
    let length = lz4_flex::block::decompress_into(packed, &mut code).ok()?;
    code.truncate(length);
    Some(code)
}

fn damaged() -> Error {
    Error::new("its fat binary is truncated or damaged").hint("build or copy the file again")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::bundle::GpuCode;

    /// One module with PTX 8.8 for `90a`, packed with LZ4.
    fn sample() -> Vec<u8> {
        let ptx = b".visible .entry first(\n) {} .entry second () {}";
        let packed = lz4_flex::block::compress(ptx);
        let mut header = [0; IMAGE_HEADER];
        let (size, flags) = (packed.len() as u32, (LZ4 | SPECIFIC) as u32);
        let fields =
            [(0, 1), (4, 64), (8, size), (16, size), (24, 0x8_0008), (28, 90), (40, flags)];
        for (at, value) in fields.into_iter().chain([(56, ptx.len() as u32)]) {
            header[at..at + 4].copy_from_slice(&value.to_le_bytes());
        }
        [&START[..], &(64 + u64::from(size)).to_le_bytes(), &header, &packed].concat()
    }

    #[test]
    fn modules_are_found_among_other_data() {
        let bytes = [&b"data"[..], &sample(), &[0; 3], &sample()].concat();
        let found: Vec<_> = modules(&bytes).map(Result::unwrap).collect();
        let image = found[1][0];
        assert_eq!((found.len(), image.arch.to_string()), (2, "90a".into()));
        assert_eq!(image.toolkit(), Some(CudaVersion::new(12, 9)));
        assert_eq!(image.kernels().unwrap(), ["first", "second"]);
    }

    #[test]
    fn joined_modules_have_all_images() {
        let joined = join(&[sample(), sample()]).unwrap();
        assert_eq!(modules(&joined).map(|images| images.unwrap().len()).collect::<Vec<_>>(), [2]);
        assert_eq!(join(&[sample()[..40].to_vec()]), Err(damaged()));
    }

    #[test]
    fn a_claimed_size_costs_no_more_than_the_contents_do() {
        let bytes = sample();
        let image = modules(&bytes).next().unwrap().unwrap()[0];
        let claiming = |unpacked_size| Image { unpacked_size, ..image }.unpack();
        assert!(claiming(LARGEST_IMAGE).unwrap().into_owned().capacity() < 1 << 20);
        let refusal = claiming(LARGEST_IMAGE + 1).unwrap_err();
        assert_eq!(refusal.message, "its code for sm_90a unpacks to over 1 GiB");
    }

    #[test]
    fn zstandard_is_unpacked_no_further_than_the_claimed_size() {
        // A window of 1 GiB, and blocks that each repeat one byte for 128 KiB.
        let frame = |blocks: usize| {
            let (header, block, last) =
                ([0x28, 0xb5, 0x2f, 0xfd, 0, 20 << 3], [2, 0, 16, 7], [3, 0, 16, 7]);
            [&header[..], &block.repeat(blocks - 1), &last].concat()
        };
        assert_eq!(unpack_zstd(&frame(2), 256 << 10), Some(vec![7; 256 << 10]));
        assert_eq!(unpack_zstd(&frame(2), (256 << 10) - 1), None);
        assert_eq!(unpack_zstd(&frame(1 << 20), 256 << 10), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn damage_is_an_error_or_stays_within_the_file(
            edits in prop::collection::vec((8..sample().len(), any::<u8>()), 1..4),
        ) {
            let mut bytes = sample();
            edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            if let Ok(code) = GpuCode::read(&bytes) {
                prop_assert!(code.registered.values().map(|t| t.bytes).sum::<u64>() < bytes.len() as u64);
            }
        }
    }
}
