//! The NuGet package: which files it has, and the zip that holds them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::deflate::{END, Spool};
use super::dist::Archive;
use super::release::{Identity, NOTICE, OWN_LICENSE, Release, extension, render};
use super::{Content, Entries, sha256};
use crate::cache::Digest;
use crate::env::Env;
use crate::{Error, Result};

/// What NuGet escapes in a path, and unescapes when it reads one.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
/// A licence expression keeps its brackets and `+` in nuget.org's form of its address.
const ESCAPED_IN_LICENSE: &AsciiSet = &ESCAPED.remove(b'(').remove(b')').remove(b'+');
const CONTENT_TYPES: &str = "[Content_Types].xml";
pub(super) const PROPERTIES: &str = "package/services/metadata/core-properties/cudapack.psmdcp";
/// nuget.org's limits on a text field and on an icon.
const LONGEST_TEXT: usize = 4000;
const LARGEST_ICON: u64 = 1 << 20;

pub fn file_name(release: &Release, identity: &Identity) -> String {
    format!("{}.{}.nupkg", release.id, identity.version)
}

pub fn entries(release: &Release, identity: &Identity) -> Result<Entries> {
    let (id, metadata) = (&release.id, &release.metadata);
    let mut entries = release.documents()?;
    entries.merge(&format!("runtimes/{}/native/", release.rid), &release.libraries()?)?;
    entries.merge("", &release.managed)?;
    let icon = metadata.icon.as_deref().map(|path| add_icon(&mut entries, path)).transpose()?;

    // Cargo's authors come with addresses, which a gallery should not show.
    let authors = metadata.authors.iter().map(|a| a.split(" <").next().unwrap_or(a).trim());
    let authors = authors.filter(|author| !author.is_empty()).collect::<Vec<_>>().join(",");
    let mut tags: Vec<_> = metadata.keywords.iter().map(String::as_str).collect();
    tags.extend(
        ["cuda", "native"].into_iter().filter(|tag| !metadata.keywords.contains(&(*tag).into())),
    );
    let frameworks: BTreeSet<_> =
        release.managed.paths().filter_map(|p| p.strip_prefix("lib/")?.split('/').next()).collect();
    let facts = json!({
        "id": id, "version": identity.version, "rid": release.rid,
        "authors": if authors.is_empty() { id } else { &authors },
        "description": release.description(), "tags": tags.join(" "),
        "license": license(release), "icon": icon, "readme": metadata.readme.is_some(),
        "homepage": metadata.homepage, "repository": metadata.repository, "commit": release.commit,
        "frameworks": frameworks,
        "has_source": release.managed.paths().any(|path| path.starts_with("contentFiles/")),
        "record": Digest::of(&release.record).to_string(),
        "item": format!("Cudapack_{}", id.replace('-', "__").replace('.', "_")),
    });
    check_text(&facts)?;
    entries.add(format!("buildTransitive/{id}.targets"), render!("targets.xml", &facts)?)?;
    entries.add(format!("build/{id}.targets"), render!("forward-targets.xml", &facts)?)?;
    seal(entries, id, facts)
}

/// Adds the four files that make a zip a package. `facts` are those that `nuspec.xml` names.
pub fn seal(mut entries: Entries, id: &str, mut facts: Value) -> Result<Entries> {
    entries.add(format!("{id}.nuspec"), render!("nuspec.xml", &facts)?)?;
    let parts: Vec<_> = entries.paths().map(escape).collect();
    let of = |part: &String| extension(Path::new(part));
    let extensions: BTreeSet<_> = parts.iter().map(of).filter(|e| !e.is_empty()).collect();
    facts["properties"] = json!(PROPERTIES);
    facts["extensions"] = json!(extensions);
    facts["bare_parts"] = parts.iter().filter(|part| of(part).is_empty()).cloned().collect();
    entries.add(CONTENT_TYPES, render!("content-types.xml", &facts)?)?;
    entries.add("_rels/.rels", render!("relationships.xml", &facts)?)?;
    entries.add(PROPERTIES, render!("core-properties.xml", &facts)?)?;
    Ok(entries)
}

/// Whether cudapack wrote this file, and nobody has signed it since. `None` if it is no zip.
pub(super) fn is_own(file: File) -> Option<bool> {
    let zip = zip::ZipArchive::new(file).ok()?;
    Some(zip.index_for_name(PROPERTIES).is_some() && zip.index_for_name(".signature.p7s").is_none())
}

/// The folder in NuGet's cache that holds other bytes under this id and version, if there is one.
/// NuGet never looks at a feed for a version that it has seen.
pub fn cached_rival(package: &Archive, id: &str, version: &str, env: &Env) -> Option<PathBuf> {
    let default = || Some(env.path("HOME")?.join(".nuget/packages"));
    let (id, version) = (id.to_lowercase(), version.to_lowercase());
    let folder = env.path("NUGET_PACKAGES").or_else(default)?.join(&id).join(&version);
    let cached = sha256(&folder.join(format!("{id}.{version}.nupkg"))).ok()?;
    (cached != package.sha256).then_some(folder)
}

/// An expression would claim the whole package, so one that bundles others' work gets the notice.
/// So does one whose licence nuget.org would refuse as an expression.
fn license(release: &Release) -> Option<Value> {
    let file =
        |path| json!({ "kind": "file", "text": path, "url": "https://aka.ms/deprecateLicenseUrl" });
    if !release.bundled().is_empty() || release.statics.iter().any(|name| name != "cudart") {
        return Some(file(NOTICE));
    }
    let is_approved = |spdx: &spdx::Expression| {
        spdx.requirements().all(|part| {
            part.req.license.id().is_some_and(|id| id.is_osi_approved() || id.is_fsf_free_libre())
                && part.req.addition.as_ref().is_none_or(|addition| addition.id().is_some())
        })
    };
    match release.spdx().filter(is_approved) {
        Some(spdx) => Some(license_expression(spdx.as_ref())),
        None if release.metadata.license_file.is_some() => Some(file(OWN_LICENSE)),
        None => release.license().map(|_| file(NOTICE)),
    }
}

/// An SPDX expression, with the address that nuget.org demands beside it.
pub fn license_expression(text: &str) -> Value {
    let url = utf8_percent_encode(text, ESCAPED_IN_LICENSE);
    json!({ "kind": "expression", "text": text, "url": format!("https://licenses.nuget.org/{url}") })
}

fn add_icon(entries: &mut Entries, path: &Path) -> Result<String> {
    let kind = extension(path);
    if !["png", "jpg", "jpeg"].contains(&&*kind) || fs_err::metadata(path)?.len() > LARGEST_ICON {
        return Err(Error::new(format!("NuGet does not take {} as an icon", path.display()))
            .hint("use a PNG or JPEG file of 1 MB at most"));
    }
    entries.add(format!("icon.{kind}"), Content::read(path)?)?;
    Ok(format!("icon.{kind}"))
}

/// Refuses what no escaping can put in XML, and what NuGet would refuse later.
fn check_text(facts: &Value) -> Result<()> {
    let illegal = |c: char| c < ' ' && !"\t\n\r".contains(c) || "\u{fffe}\u{ffff}".contains(c);
    let keys = ["authors", "description", "tags", "homepage", "repository"];
    let fields = keys.map(|key| (key, &facts[key])).into_iter();
    for (key, text) in fields.chain([("license", &facts["license"]["text"])]) {
        let (key, text) = (key.replace("tags", "keywords"), text.as_str().unwrap_or_default());
        if let Some(character) = text.chars().find(|c| illegal(*c)) {
            return Err(Error::new(format!("`{key}` holds the control character {character:?}"))
                .hint("remove it; in a TOML string with double quotes, write `\\\\` for `\\`"));
        }
        if text.encode_utf16().count() > LONGEST_TEXT {
            return Err(Error::new(format!("`{key}` is too long for NuGet"))
                .hint(format!("keep it within {LONGEST_TEXT} characters, and use `readme`")));
        }
        if key == "homepage" && facts[&key].is_string() && !text.contains("://") {
            return Err(Error::new(format!("`homepage` is `{text}`, which is not a URL"))
                .hint("begin it with `https://`"));
        }
    }
    Ok(())
}

fn escape(path: &str) -> String {
    if path == CONTENT_TYPES { path.into() } else { utf8_percent_encode(path, ESCAPED).to_string() }
}

pub(super) fn write(entries: &Entries, time: u64, spool: &Spool, file: File) -> Result<()> {
    let time = zip_time(time)?;
    let mut zip = ZipWriter::new(BufWriter::with_capacity(512 << 10, file));
    for (path, content) in entries.iter() {
        match content {
            Content::Bytes(bytes) => {
                let options = SimpleFileOptions::default()
                    .compression_method(CompressionMethod::Deflated)
                    .last_modified_time(time)
                    .unix_permissions(content.mode());
                zip.start_file(escape(path), options)?;
                zip.write_all(bytes)?;
            }
            // `zip` takes compressed bytes only from another zip, so they are shown to it as one.
            Content::Binary(source) => {
                let blocks = spool.blocks(source)?;
                let sizes = [blocks.packed_size + END.len() as u64, blocks.size];
                let header = local_header(&escape(path), blocks.crc.sum(), sizes)?;
                let mut stream = header.as_slice().chain(spool.reader(blocks)?).chain(&END[..]);
                let entry = zip::read::read_zipfile_from_stream(&mut stream)?;
                let entry = entry.ok_or_else(|| Error::new("a zip entry has no header"))?;
                zip.raw_copy_file_touch(entry, time, Some(content.mode()))?;
            }
        }
    }
    Ok(zip.finish()?.flush()?)
}

fn local_header(name: &str, crc: u32, sizes: [u64; 2]) -> Result<Vec<u8>> {
    // The signature, version 2.0, no flags, deflate, and midnight on the first day of 1980.
    let mut header = b"PK\x03\x04\x14\0\0\0\x08\0\0\0\x21\0".to_vec();
    header.extend(crc.to_le_bytes());
    for size in sizes {
        let size = u32::try_from(size).ok().filter(|size| *size < u32::MAX).ok_or_else(|| {
            Error::new(format!("{name} is 4 GiB or more, which is too large for a package"))
                .hint("leave it to the target machine, as \"system\" under `[link]`")
        })?;
        header.extend(size.to_le_bytes());
    }
    header.extend(u16::try_from(name.len())?.to_le_bytes().into_iter().chain([0, 0]));
    header.extend(name.bytes());
    Ok(header)
}

/// Zip dates run from 1980 to 2107. A day's margin keeps them in that range in every time zone.
fn zip_time(time: u64) -> Result<DateTime> {
    let time = jiff::Timestamp::from_second(time.clamp(315_619_200, 4_354_732_800) as i64)?;
    let civil = jiff::tz::Offset::UTC.to_datetime(time);
    let [month, day, hour, minute, second] =
        [civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()].map(|n| n as u8);
    Ok(DateTime::from_date_and_time(civil.year() as u16, month, day, hour, minute, second)?)
}
