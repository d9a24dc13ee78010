//! Sources as Visual Studio saves them.

use std::process::Command;

use crate::support::{Outcome, QUICK, Sandbox, stdout};

/// Gives the bytes that a text is saved as.
type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;

const EXPORT: &str = r#"#define API __attribute__((visibility("default")))"#;
const HEADER: &str = r#"#pragma once
#include "detail/factor.cuh"
#include <math.h>
extern "C" API int CALL answer();
/// Doubles a café bill.
API double CALL twice(double bill);
"#;
const SOURCE: &str = r#"#include "../include/api.h"
#include <cuda_fp16.h>
static const char* const quoted = R"(
#include "Api.H"
)";
__global__ void scale(float* values) { values[threadIdx.x] *= FACTOR; }
int CALL answer() {
    int sum = quoted[11]; // COMMENT
    sum += FACTOR;
    return sum;
}
"#;
const HOST: &str = "#include <api.h>\ndouble CALL twice(double bill) { return 2 * bill; }\n";

/// The project, with each file's text as `save` gives it.
fn project(folder: &str, save: impl Fn(&str) -> Vec<u8>) -> Sandbox {
    let mut sandbox = Sandbox::new(&[]);
    sandbox.root.push(folder);
    sandbox.write("cudapack.toml", format!("{QUICK}include = ['include']\n"));
    sandbox.write("include/api.h", save(&format!("{EXPORT}\n#define CALL\n{HEADER}")));
    sandbox.write("include/detail/factor.cuh", save("#define FACTOR 3\n"));
    sandbox.write("src/kernel.cu", save(SOURCE));
    sandbox.write("src/host.cpp", save(HOST));
    sandbox
}

fn misspelt(text: &str) -> String {
    text.replace("../include/api.h", r"..\Include\API.h")
        .replace("detail/factor.cuh", r"Detail\\Factor.cuh")
        .replace("<api.h>", "<Api.H>")
        .replace("<math.h>", "<Math.h>")
        .replace("cuda_fp16", "CUDA_fp16")
}

fn with_keywords(text: &str) -> String {
    let marks = "#ifdef DEMO_EXPORTS\n#define API __declspec(dllexport)\n#else\n#define API __declspec(dllimport)\n#endif";
    text.replace(EXPORT, marks).replace("#define CALL", "#define CALL __stdcall")
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect()
}

/// The GPU code, the exports, the header's declarations, and what the library answers.
fn essence(built: &Outcome) -> (String, String, Vec<String>, i32) {
    assert_eq!(built.of_kind("diagnostic").count(), 0, "{}", built.said());
    let exports = stdout(Command::new("nm").args(["-Dj", "--defined-only"]).arg(built.library()));
    let header = built.library().ancestors().nth(4).unwrap().join("bindings/demo.h");
    let header = std::fs::read_to_string(header).unwrap();
    assert!(header.contains("Doubles a caf") && header.contains("double bill"), "{header}");
    let lines = header.lines().filter(|line| line.ends_with(';')).map(String::from).collect();
    (built.cuobjdump(&["-sass"]), exports, lines, built.call("answer"))
}

#[test]
fn every_form_gives_the_library_of_the_clean_sources() {
    let clean = project("clean", |text| text.into());
    let expected = essence(&clean.build(&[]));
    assert!(expected.0.contains("scale") && expected.1.contains("twice"), "{expected:?}");
    assert_eq!(expected.3, i32::from(b'A') + 3);

    let code_page = |text: &str| {
        // The last character is Shift JIS 0x955C, whose second byte is that of a backslash.
        text.replace("COMMENT", "\u{95}\\").chars().map(|c| c as u8).collect()
    };
    let forms: [(&str, Save); 7] = [
        ("BOM and CRLF", &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
        ("code page", &code_page),
        ("dllexport", &|text| {
            text.replace(EXPORT, "#define API __declspec(dllexport)")
                .replace("#define CALL", "#define CALL __cdecl")
                .into()
        }),
        ("dllimport", &|text| with_keywords(text).into()),
        ("includes", &|text| format!("\u{feff}{}", misspelt(text)).into()),
        ("big-endian", &|text| utf16(text, u16::to_be_bytes)),
        ("Мои проекты (2)", &|text| {
            utf16(&misspelt(&with_keywords(text)), u16::to_le_bytes)
        }),
    ];
    for (name, save) in forms {
        let mut sandbox = project(name, save);
        sandbox.env.clone_from(&clean.env);
        assert_eq!(essence(&sandbox.build(&[])), expected, "{name}");
        assert_eq!(std::fs::read(sandbox.root.join("src/kernel.cu")).unwrap(), save(SOURCE));
    }
}

#[test]
fn edits_and_errors_reach_through_the_stand_ins() {
    let save = |text: &str| utf16(&misspelt(text), u16::to_le_bytes);
    let sandbox = project("demo", save);
    assert_eq!(sandbox.build(&[]).call("answer"), 68);
    assert_eq!(sandbox.build(&[]).ran_in_all(), 0);
    sandbox.write("include/detail/factor.cuh", save("#define FACTOR 4\n"));
    assert_eq!(sandbox.build(&[]).call("answer"), 69);
    // A header with exactly the written name comes first.
    sandbox.write(r"include/Detail\\Factor.cuh", "#define FACTOR 5\n");
    assert_eq!(sandbox.build(&["--no-shortcuts"]).call("answer"), 70);
    assert_eq!(sandbox.build(&[]).call("answer"), 70);

    sandbox.write("src/kernel.cu", save(&SOURCE.replace("return sum", "return some")));
    let said = sandbox.fails(&["build"]);
    assert!(said.contains("\nsrc/kernel.cu(10): error") && !said.contains(".state"), "{said}");
}

#[test]
fn what_compiles_on_linux_keeps_its_meaning() {
    let source = r#"#include <string.h>
        #define __declspec(what)
        __declspec(dllexport) int unmarked() { return 1; }
        extern "C" int answer() { return strlen("four"); }"#;
    let files = [("include/String.h", "#error not the C library's"), ("host.cpp", source)];
    let sandbox = Sandbox::quick("include = ['include']", &files);
    let built = sandbox.build(&[]);
    assert_eq!((built.call("answer"), built.of_kind("diagnostic").count()), (4, 0));
}

#[test]
fn headers_that_linux_lacks_are_explained() {
    for (header, cause) in [("Windows.h", "part of Windows"), ("helper_cuda.h", "cuda-samples")] {
        let sandbox = Sandbox::quick("", &[("kernel.cu", &format!("#include <{header}>\n"))]);
        let said = sandbox.fails(&["build"]);
        assert!(said.contains("kernel.cu:1") && said.contains(cause), "{said}");
    }
}
