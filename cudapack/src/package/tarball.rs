//! The tarball, for C, CMake, Mono and LabVIEW users: which files it has, and the archive.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};

use flate2::Crc;
use serde_json::{Value, json};

use super::deflate::{self, END, Spool};
use super::release::{Component, Identity, Release, render};
use super::{Content, Entries};
use crate::Result;

/// Deflate, with no name, date or system, and a comment by which cudapack knows its own.
const GZIP_HEADER: [u8; 19] = *b"\x1f\x8b\x08\x10\0\0\0\0\0\xffcudapack\0";
const BLOCK: u64 = 512;

/// The archive's name without its extension, and the one folder in it.
pub fn stem(release: &Release, identity: &Identity) -> String {
    format!("{}-{}-{}", release.name, identity.version, release.rid)
}

pub fn entries(release: &Release, identity: &Identity) -> Result<Entries> {
    let (name, version) = (&release.name, &identity.version);
    let mut files = release.documents()?;
    files.merge("lib/", &release.libraries()?)?;
    for (path, content) in release.companions.iter() {
        let Some(file) = path.strip_prefix("bindings/") else { continue };
        let folder = if file.ends_with(".h") { "include" } else { "bindings" };
        files.add(format!("{folder}/{file}"), content.clone())?;
    }

    // To pkg-config a line is a field, `#` starts a comment, `${` a variable and `\` an escape.
    let line = release.description().split_whitespace().collect::<Vec<_>>().join(" ");
    let description = line.replace("${", "$ {").replace('\\', "/").replace('#', "\\#");
    let numbers = version.split('-').next().unwrap_or(version);
    let facts = json!({
        "name": name, "version": version, "description": description, "numbers": numbers,
        "major": numbers.split('.').next(), "minor": numbers.split('.').nth(1),
        "has_header": files.paths().any(|path| path.starts_with("include/")),
    });
    let cmake = format!("lib/cmake/{name}/{}-config", name.to_lowercase());
    files.add(format!("lib/pkgconfig/{name}.pc"), render!("library.pc", &facts)?)?;
    files.add(format!("{cmake}.cmake"), render!("config.cmake", &facts)?)?;
    files.add(format!("{cmake}-version.cmake"), render!("config-version.cmake", &facts)?)?;
    files.add("sbom.cdx.json", format!("{:#}\n", sbom(release, version)))?;

    let mut entries = Entries::default();
    entries.merge(&format!("{}/", stem(release, identity)), &files)?;
    Ok(entries)
}

/// The CycloneDX bill of materials. It has no date or serial number, so that it is reproducible.
fn sbom(release: &Release, version: &str) -> Value {
    let describe = |library: &Component, version: Option<&str>, license: Option<Value>| {
        let mut value = json!({ "type": "library", "bom-ref": library.name, "name": library.name });
        let hashes = json!([{ "alg": "SHA-256", "content": library.sha256 }]);
        let optional = [
            ("version", version.map(Value::from)),
            ("supplier", library.nvidia.then(|| json!({ "name": "NVIDIA Corporation" }))),
            ("licenses", license.map(|license| json!([license]))),
            ("hashes", (!library.sha256.is_empty()).then_some(hashes)),
        ];
        for (key, field) in optional {
            field.into_iter().for_each(|field| value[key] = field);
        }
        value
    };
    let linked_in = |name: &String| Component {
        name: format!("lib{name}_static.a"),
        version: Some(release.cuda.clone()),
        nvidia: true,
        ..Component::default()
    };
    let statics: Vec<_> = release.statics.iter().map(linked_in).collect();
    let others = release.bundled().iter().chain(&statics).map(|library| {
        let license = library.license.as_ref().map(|name| json!({ "license": { "name": name } }));
        describe(library, library.version.as_deref(), license)
    });
    let own = release.components.first().map(|library| {
        let license = release.license().map(|name| match release.spdx() {
            Some(_) => json!({ "expression": name }),
            None => json!({ "license": { "name": name } }),
        });
        describe(library, Some(version), license)
    });
    let dependencies = release.components.iter().enumerate().map(|(index, library)| {
        let inside = statics.iter().filter(|_| index == 0).map(|library| &library.name);
        let needs: BTreeSet<_> = library.needs.iter().chain(inside).collect();
        json!({ "ref": library.name, "dependsOn": needs })
    });
    let tool =
        json!({ "type": "application", "name": "cudapack", "version": env!("CARGO_PKG_VERSION") });
    json!({
        "bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1,
        "metadata": { "component": own, "tools": { "components": [tool] } },
        "components": others.collect::<Vec<_>>(),
        "dependencies": dependencies.collect::<Vec<_>>(),
    })
}

/// Whether cudapack wrote this file. `None` if it is not gzipped.
pub(super) fn is_own(mut file: File) -> Option<bool> {
    let mut header = [0; GZIP_HEADER.len()];
    file.read_exact(&mut header).ok()?;
    header.starts_with(&GZIP_HEADER[..2]).then_some(header == GZIP_HEADER)
}

pub(super) fn write(entries: &Entries, time: u64, spool: &Spool, mut file: File) -> Result<()> {
    file.write_all(&GZIP_HEADER)?;
    let mut crc = Crc::new();
    // Headers and small files gather here, and are compressed before each large file's blocks.
    let mut tar = tar::Builder::new(Vec::new());
    let flush = |pending: Vec<u8>, file: &mut File, crc: &mut Crc| -> Result<()> {
        let (packed, checksum) = deflate::compress(&[], &pending)?;
        crc.combine(&checksum);
        Ok(file.write_all(&packed)?)
    };
    for (path, content) in entries.iter() {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(content.mode());
        header.set_mtime(time);
        header.set_uid(0);
        header.set_gid(0);
        match content {
            Content::Bytes(bytes) => {
                header.set_size(bytes.len() as u64);
                tar.append_data(&mut header, path, bytes.as_slice())?;
            }
            Content::Binary(source) => {
                let blocks = spool.blocks(source)?;
                header.set_size(blocks.size);
                tar.append_data(&mut header, path, io::empty())?;
                let padding = vec![0; (blocks.size.next_multiple_of(BLOCK) - blocks.size) as usize];
                flush(std::mem::replace(tar.get_mut(), padding), &mut file, &mut crc)?;
                io::copy(&mut spool.reader(blocks)?, &mut file)?;
                crc.combine(&blocks.crc);
            }
        }
    }
    flush(tar.into_inner()?, &mut file, &mut crc)?;
    Ok(file
        .write_all(&[&END[..], &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat())?)
}
