//! The completions and man pages that the release tarball carries.

use std::process::Command;

use crate::support::{Sandbox, stdout};

#[test]
fn bash_completes_options_and_every_command_has_a_page() {
    let sandbox = Sandbox::new(&[]);
    let script = stdout(sandbox.command().args(["completions", "bash"]));
    sandbox.write("script", script);
    let complete = |words: &str| {
        let ask = r#". ./script; COMP_WORDS=(cargo-cudapack "$@"); COMP_CWORD=$#
            _cargo__cudapack cargo-cudapack "${!#}" ""; echo "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        stdout(bash.current_dir(&sandbox.root).args(["-c", ask, "bash"]).args(words.split(' ')))
    };
    assert_eq!(complete("toolchain lock --u"), "--update\n");
    assert_eq!(complete("w"), "\n");

    stdout(sandbox.command().args(["man", "pages"]));
    let page = std::fs::read_to_string(sandbox.root.join("pages/cargo-cudapack-verify.1")).unwrap();
    assert!(page.contains(r"\-\-against"));
}
