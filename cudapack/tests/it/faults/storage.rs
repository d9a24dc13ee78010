//! Disks that are full or read-only, and cache entries that go bad while they are in use.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::release::{Release, Stage};
use super::{files, rounds};
use crate::support::stdout;

const ROOMY: &str = "rw,size=256m";

/// A small file system in memory.
struct Disk(PathBuf);

impl Disk {
    fn mount(folder: &Path) -> Option<Self> {
        std::fs::create_dir_all(folder).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", ROOMY, "tmpfs"]).arg(folder);
        if !mount.output().is_ok_and(|output| output.status.success()) {
            eprintln!("skipped: mounting is not allowed here");
            return None;
        }
        Some(Self(folder.to_owned()))
    }

    fn set(&self, options: &str) {
        stdout(Command::new("mount").arg("-o").arg(format!("remount,{options}")).arg(&self.0));
    }

    fn leave_free(&self, bytes: u64) {
        let disk = rustix::fs::statvfs(&self.0).unwrap();
        self.set(&format!("size={}", (disk.f_blocks - disk.f_bfree) * disk.f_frsize + bytes));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_disk_is_named_and_spoils_nothing() {
    let release = Release::new();
    let Some(disk) = Disk::mount(&release.root.join("target")) else { return };
    // Each stage with about the most that it writes, as a power of two.
    for (stage, quick, most) in
        [(Stage::Compile, 2, 21), (Stage::Link, 3, 22), (Stage::Pack, 2, 20)]
    {
        rounds(&format!("full disk from {stage:?} on"), quick, |rng| {
            release.rewind(stage);
            let limit = 1 << rng.u32(most - 5..=most);
            disk.leave_free(rng.u64(1..limit));
            let (status, said) = release.start().finish();
            assert!(status.success() || said.to_lowercase().contains("no space"), "{said}");
            disk.set(ROOMY);
            release.recover();
            !status.success()
        });
    }
}

#[test]
fn a_cache_that_is_full_or_read_only_is_still_read() {
    let release = Release::new();
    let Some(disk) = Disk::mount(&release.cache()) else { return };
    let mut read_only = false;
    rounds("full or read-only cache", 2, |rng| {
        release.rewind(Stage::Link);
        read_only = !read_only;
        if read_only {
            disk.set("ro")
        } else {
            disk.leave_free(rng.u64(1..1 << 18))
        }
        let outcome = release.run(&["pack"]);
        assert!(outcome.ok && outcome.said().contains("cannot be written"), "{}", outcome.said());
        assert_eq!(outcome.ran("cicc"), 0);
        disk.set(ROOMY);
        super::remove(&release.root.join("target"));
        release.recover();
        true
    });
}

#[test]
fn cache_entries_may_be_damaged_or_deleted_during_a_build() {
    let release = Release::new();
    let span = release.time(Stage::Link);
    rounds("damaged cache", 3, |rng| {
        release.rewind(Stage::Link);
        let mut running = release.start();
        std::thread::sleep(span.mul_f64(rng.f64() / 2.0));
        let struck = !running.has_ended();
        for entry in files(&release.cache()).collect::<Vec<_>>() {
            let mut bytes = std::fs::read(&entry).unwrap_or_default();
            let place = rng.usize(..bytes.len().max(1));
            match rng.u8(..12) {
                0 => drop(std::fs::remove_file(&entry)),
                1 => drop(std::fs::remove_dir_all(entry.parent().unwrap())),
                2 => drop(std::fs::write(&entry, &bytes[..place])),
                3 if !bytes.is_empty() => {
                    bytes[place] ^= 1;
                    drop(std::fs::write(&entry, bytes));
                }
                _ => {}
            }
        }
        let (status, said) = running.finish();
        assert!(status.success(), "{said}");
        release.check();
        super::remove(&release.root.join("target"));
        release.recover();
        struck
    });
}
