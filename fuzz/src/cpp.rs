//! The pruner and the preprocessor.

use std::collections::BTreeSet;
use std::sync::Arc;

use cudapack_cpp::preprocess::{File, Likeness, Preprocessor, Settings, Surroundings};
use cudapack_cpp::prune::{Options, UsedLines, used_code};
use cudapack_cpp::{Lexer, Marker, extern_device_variable};

use crate::part;

fn is_toolchain(file: &[u8]) -> bool {
    file.starts_with(b"/") || file.starts_with(b"<")
}

/// Pruning keeps each of the user's tokens at its line, and gives text that can be pruned again.
pub fn prune(data: &[u8]) {
    let options = Options {
        is_toolchain: &is_toolchain,
        has_line_info: data.len().is_multiple_of(2),
        sequel: b"a",
        is_target_specific: |name| name == b"__special",
    };
    let text = [b"# 0 \"own.cu\"\n# 1 \"/lib.h\" 3\n", data].concat();
    extern_device_variable(&text, is_toolchain);
    let Some(pruned) = cudapack_cpp::prune::prune(&text, &options) else { return };
    assert_eq!(own_tokens(&pruned.text), own_tokens(&text));
    assert!(cudapack_cpp::prune::prune(&pruned.text, &options).is_some());
    let lowered = UsedLines::read(&data[data.len() / 2..]);
    assert!(used_code(&text, &lowered, &options).is_some() || pruned.is_target_specific);
}

/// The tokens outside the toolchain's files, with their files and lines.
fn own_tokens(text: &[u8]) -> Vec<(&[u8], u32, &[u8])> {
    let (mut lexer, mut tokens, mut place) = (Lexer::new(text), Vec::new(), None);
    while let Some(token) = lexer.next() {
        let rest = token.opens_directive().then(|| lexer.rest_of_line());
        if let Some(marker) = rest.and_then(Marker::parse) {
            place = Some((marker, token.line + 1));
        } else if let Some((marker, start)) = place.filter(|(at, _)| !is_toolchain(at.file)) {
            let line = marker.line.saturating_add(token.line - start);
            tokens.push((marker.file, line, rest.unwrap_or(token.text)));
        }
    }
    tokens
}

/// The parts of the input, as a source and three headers.
struct Files([Arc<File>; 4]);

impl Surroundings for Files {
    fn open(&self, path: &str, _: bool) -> Option<Arc<File>> {
        self.0.iter().find(|file| file.path == path).cloned()
    }

    fn answer(&self, question: &str) -> Option<String> {
        (!question.contains("unknown")).then(|| "1".into())
    }

    fn learn(&self, _: &BTreeSet<String>) -> bool {
        false
    }
}

/// What is remembered between passes changes nothing, and plain text keeps its tokens.
pub fn preprocess(data: &[u8]) {
    let names = ["own.cu", "seed.h", "user/a.h", "system/a.h"];
    let files = Files(std::array::from_fn(|at| File::of_text(names[at], part(data, at))));
    let settings = Arc::new(Settings {
        predefined: File::of_text("<built-in>", "#define __cplusplus 201703L\n"),
        dirs: vec!["user".into(), "system".into()],
        first_angled: 0,
        first_system: 1,
        file_maps: Vec::new(),
    });
    let run = |preprocessor: &mut Preprocessor, command_line| {
        preprocessor.run(&files, command_line, names[0]).map(|output| output.text)
    };
    let mut warm = Preprocessor::new(Arc::clone(&settings));
    let host = run(&mut warm, "");
    let device = "#define __CUDA_ARCH__ 750\n#define __STRICT_ANSI__ 1\n";
    assert_eq!(run(&mut warm, device), run(&mut Preprocessor::new(Arc::clone(&settings)), device));

    let source = part(data, 0);
    if let Ok(host) = host
        && !source.iter().any(|byte| b"#_\\".contains(byte))
    {
        assert_eq!(Likeness::of(&host).tokens, Likeness::of(source).tokens);
    }
}
