//! What `cargo install` gets from a registry. `packaging/check-install` does the installing.

use std::path::Path;
use std::process::Command;

use crate::support::stdout;

#[test]
fn the_crate_holds_every_template_and_the_licences() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--list", "--allow-dirty", "--offline", "--package", "cudapack"]);
    let listed = stdout(cargo.current_dir(folder));
    let listed: Vec<_> = listed.lines().map(Path::new).collect();

    // The folder is a link, which cargo has to follow.
    let templates = walkdir::WalkDir::new(folder.join("templates")).into_iter();
    let templates = templates.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    for path in templates.chain(["LICENSE-APACHE", "LICENSE-MIT"].map(|name| folder.join(name))) {
        let path = path.strip_prefix(folder).unwrap();
        assert!(listed.contains(&path), "{} is left out", path.display());
    }
}
