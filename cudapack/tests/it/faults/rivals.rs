//! Builds that run at the same time.

use std::time::Duration;

use fastrand::Rng;

use super::release::{Release, Stage};
use super::rounds;

/// Starts a `pack` of each, a moment apart. All must succeed, with a clean build's bytes.
fn race(releases: &[&Release], rng: &mut Rng) {
    let start = |release: &&Release| {
        std::thread::sleep(Duration::from_millis(rng.u64(..30)));
        release.start()
    };
    for running in releases.iter().map(start).collect::<Vec<_>>() {
        let (status, said) = running.finish();
        assert!(status.success(), "{said}");
    }
    releases.iter().for_each(|release| release.check());
}

#[test]
fn eight_builds_share_one_cache() {
    let mut releases = [(); 8].map(|()| Release::new());
    let shared = releases[0].env.clone();
    releases.iter_mut().for_each(|release| release.0.env.clone_from(&shared));
    // Compiling eight times over is left to the longer runs.
    let mut stages = [Stage::Link, Stage::Compile].into_iter().cycle();
    rounds("eight builds on one cache", 1, |rng| {
        releases[0].rewind(stages.next().unwrap());
        releases.iter().for_each(|release| super::remove(&release.root.join("target")));
        race(&releases.each_ref(), rng);
        super::remove(&releases[0].root.join("target"));
        releases[0].recover();
        true
    });
}

#[test]
fn two_builds_share_one_project() {
    let release = Release::new();
    rounds("two builds on one project", 2, |rng| {
        release.rewind(Stage::Link);
        race(&[&release; 2], rng);
        release.recover();
        true
    });
}
