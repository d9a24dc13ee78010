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
fn a_build_leaves_alone_the_users_files_and_the_project_around_a_loose_file() {
    let source = "int answer(void) { return 42; }";
    let project = Sandbox::quick("[nuget]\nbindings = \"source\"\n", &[("k.c", source)]);
    let (top, release) =
        (project.root.join("target"), project.root.join("target/cudapack/release"));
    project.pack(&[]);
    let theirs = ["release/bindings/Mine.cs", "dist/notes", "rebuilt/notes", "restored/a/a.nupkg"];
    let theirs = theirs.map(|file| format!("target/cudapack/{file}"));
    theirs.iter().for_each(|file| project.write(file, "theirs"));
    project.edit("k.c", "42", "43");
    assert_eq!(project.build(&[]).call("answer"), 43);
    assert!(!release.join("symbols").exists());
    project.pack(&[]);

    let before = tree(&release);
    let loose = project.build(&["k.c", "--arch=75"]);
    assert!(loose.library().starts_with(top.join("k.c/cudapack/release")));
    assert_eq!(tree(&release), before);

    assert!(project.run(&["clean"]).ok && project.run(&["clean", "k.c"]).ok);
    let mut expected = theirs.map(|file| project.root.join(file));
    expected.sort();
    assert_eq!(Vec::from_iter(files(&top)), expected);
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
