//! Nothing of the user's is removed, and nothing of the user's gets out.

use std::path::PathBuf;

use memchr::memmem;

use super::release::Release;
use super::{files, tree};
use crate::support::{KERNEL, Sandbox};

#[test]
fn clean_and_new_leave_alone_what_they_did_not_make() {
    let mut project = Sandbox::quick("", &[("k.cu", KERNEL), ("v1/notes", ""), ("app/x", "")]);
    project.env.insert("CUDAPACK_CACHE_DIR".into(), project.root.display().to_string());
    let before = tree(&project.root);
    assert!(project.run(&["toolchain", "install"]).ok);
    assert_ne!(tree(&project.root), before);
    assert!(project.run(&["clean", "--cache"]).ok && project.run(&["clean"]).ok);
    for taken in ["app", "k.cu"] {
        assert!(project.fails(&["new", taken]).contains("exists already"));
    }
    assert_eq!(tree(&project.root), before);
}

#[test]
fn an_odd_folder_is_only_a_name_and_the_environment_stays_out() {
    const SECRET: &str = "s3cr3t-of-the-environment";
    let mut release = Release::new();
    let project = &mut release.0;
    let odd = project.dir.path().join("-o \"x\", '$(touch ran)' `touch ran`");
    std::fs::create_dir(&odd).unwrap();
    let root = odd.join("project");
    std::fs::rename(std::mem::replace(&mut project.root, root.clone()), root).unwrap();
    let toolchains = cudapack::env::Env::capture().unwrap().home().unwrap();
    project.env.extend(
        [
            ("CUDAPACK_CACHE_DIR", odd.join("cache").display().to_string()),
            ("CUDAPACK_HOME", toolchains.display().to_string()),
            ("HOME", project.dir.path().join(SECRET).display().to_string()),
            ("USER", SECRET.into()),
            ("NUGET_API_KEY", SECRET.into()),
            // A wrapper is the one tool that is given the whole environment.
            ("CUDAPACK_WRAPPER", "env".into()),
        ]
        .map(|(name, value)| (name.to_owned(), value)),
    );
    release.pack(&[]);
    // These are the bytes of a build in another folder, with another environment.
    release.check();
    assert!(files(release.dir.path()).all(|file| !file.ends_with("ran")));

    let holding = |folder: &str, text: &str| -> Vec<PathBuf> {
        let holds = |file: &PathBuf| memmem::find(&std::fs::read(file).unwrap(), text.as_bytes());
        files(&odd.join(folder)).filter(|file| holds(file).is_some()).collect()
    };
    assert_eq!(holding(".", SECRET), [""; 0].map(PathBuf::from));
    let leaks = holding("project/target/cudapack/release", toolchains.to_str().unwrap());
    assert!(leaks.is_empty(), "{leaks:?}");
}
