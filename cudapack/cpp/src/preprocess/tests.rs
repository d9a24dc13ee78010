//! The imitation is held against the real thing: the `g++` on the path.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;

use proptest::prelude::*;

use super::*;

struct Folder(tempfile::TempDir, Mutex<BTreeMap<String, String>>);

impl Folder {
    fn gcc(&self) -> Option<Vec<u8>> {
        let args = ["-E", "-nostdinc", "-Ione", "-Itwo", "-std=gnu++20", "main.cpp"];
        let output = Command::new("g++").args(args).current_dir(&self.0).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    fn preprocessor(&self) -> Preprocessor {
        let settings = Settings {
            predefined: File::of_text("<built-in>", ""),
            dirs: vec!["one".into(), "two".into()],
            first_angled: 0,
            first_system: 2,
            file_maps: Vec::new(),
        };
        Preprocessor::new(Arc::new(settings))
    }

    fn imitation(&self) -> Result<Vec<u8>> {
        self.preprocessor().run(self, "", "main.cpp").map(|own| own.text)
    }
}

impl Surroundings for Folder {
    fn open(&self, path: &str, _: bool) -> Option<Arc<File>> {
        Some(File::of_text(path, std::fs::read(self.0.path().join(path)).ok()?))
    }

    fn answer(&self, question: &str) -> Option<String> {
        let built_in = question.starts_with("defined ").then(|| "1".to_owned());
        built_in.or_else(|| self.1.lock().unwrap().get(question).cloned())
    }

    fn learn(&self, questions: &BTreeSet<String>) -> bool {
        let answer = |question: &String| if question.contains("nothing") { "0" } else { "1" };
        self.1
            .lock()
            .unwrap()
            .extend(questions.iter().map(|question| (question.clone(), answer(question).into())));
        true
    }
}

/// A folder that holds `source` as `main.cpp`, and `headers`.
fn folder(source: &str, headers: &[(&str, &str)]) -> Folder {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in headers.iter().chain([&("main.cpp", source)]) {
        std::fs::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(dir.path().join(path), text).unwrap();
    }
    Folder(dir, Mutex::default())
}

/// The lines that are not blank or markers.
fn lines(text: &[u8]) -> Vec<&str> {
    str::from_utf8(text)
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("# ") && !line.trim().is_empty())
        .collect()
}

#[track_caller]
fn assert_same(source: &str, headers: &[(&str, &str)]) {
    let folder = folder(source, headers);
    assert_eq!(lines(&folder.imitation().unwrap()), lines(&folder.gcc().unwrap()));
}

#[test]
fn macros_expand_and_are_laid_out_as_by_gcc() {
    let source = r#"
#define STR(...) #__VA_ARGS__
#define XSTR(...) STR(__VA_ARGS__)
#define CAT(a, b) a ## b
#define EMPTY
#define ID(x) x
#define LOOP LOOP + ID(LOOP)
#define CALL ID
#define LOG(format, ...) f(format, ## __VA_ARGS__)
#define NAMED(rest...) g(0 __VA_OPT__(,) rest)
#define NEG -
#define HERE __LINE__
    LOOP CALL(1) CALL (CALL)(2) ID
  CAT(,) CAT(a,) CAT(,b) CAT(x, EMPTY) CAT(<, <=) CAT(1e, +) CAT(L, "s")
LOG(1) LOG(1,) LOG(1, 2, (3, 4)) NAMED() NAMED(EMPTY) NAMED(1, 2)
XSTR( a  ID( b )EMPTY c/**/"q\n"'"' ) XSTR(ID(+)ID(+) EMPTY) -NEG NEG= ID(a)ID(b)
ID(one
#if 1
   two __LINE__
#endif
   HERE) HERE __COUNTER__ __COUNTER__ __FILE__ R"(raw
 // line)" after \
   splice "in a \
 string"
#pragma push_macro("ID")
#undef ID
ID(1)
#pragma pop_macro("ID")
#pragma   unroll   ID(2)
ID(3)
"#;
    assert_same(source, &[]);
}

#[test]
fn conditions_follow_the_rules_of_64_bit_arithmetic() {
    let conditions = [
        "-1 < 0u",
        "-1 >> 63 == -1",
        "0xffffffffffffffff / 2 > 0",
        "(1 ? -1 : 0u) > 0",
        "0 && 1 / 0",
        "1 || 1 % 0",
        "010 + 0b11 + 1'0 == 21",
        "not UNSET and true",
        "DEFINED_X",
        "'a' == 97",
        "~0 == -1 ? 2 * 3 % 4 == 2 : 0",
        "1 - 2 - 3 == -4",
        "__has_builtin(__builtin_nothing)",
        "__has_builtin(__builtin_trap)",
        "__has_include(<X.h>)",
        "__has_include(\"gone.h\")",
    ];
    let tests = conditions
        .iter()
        .enumerate()
        .map(|(n, test)| format!("#if {test}\nyes{n}\n#elif 1\nno{n}\n#endif\n"));
    assert_same(
        &format!("#define X\n#define DEFINED_X defined(X)\n{}", tests.collect::<String>()),
        &[("two/X.h", "")],
    );
}

#[test]
fn headers_are_found_as_by_gcc() {
    let headers = [
        ("one/a.h", "one_a\n#include_next <a.h>\n#include \"b.h\"\n"),
        ("two/a.h", "two_a __FILE__\n#include \"b.h\""),
        ("two/b.h", "#pragma once\ntwo_b\n"),
        ("b.h", "own_b\n"),
    ];
    assert_same("#define A <a.h>\n#include A\n#include \"b.h\"\n#include <b.h>\nend\n", &headers);
}

#[test]
fn what_is_rare_or_wrong_is_left_to_gcc() {
    for source in [
        "#error no\n",
        "#line 7\n",
        "#if 1\n",
        "#include \"main.cpp\"\n",
        "ab\\\ncd",
        "#if 1 / 0\n#endif\n",
        "#define U \"u\"\n\"%\"U",
    ] {
        assert!(folder(source, &[]).imitation().is_err(), "{source}");
    }
}

/// `inner` inside `depth` calls of `name`.
fn nested(name: &str, depth: usize, inner: &str) -> String {
    format!("{}{inner}{}", format!("{name}(").repeat(depth), ")".repeat(depth))
}

#[test]
fn nesting_is_followed_up_to_the_limit_and_no_further() {
    let calls = |depth| format!("#define F(x) x\n{}", nested("F", depth, "1"));
    assert_same(&calls(limits::DEEPEST_NESTING), &[]);
    for source in [
        calls(limits::DEEPEST_NESTING + 1),
        nested("__has_builtin", 100_000, "a"),
        "_Pragma ".repeat(100_000),
        format!("#if {}\n#endif", nested("", 100_000, "1")),
        format!("#define F(...) {}\nF(1)", nested("__VA_OPT__", 100_000, "1")),
    ] {
        assert!(folder(&source, &[]).imitation().is_err(), "{}", &source[..40]);
    }
}

#[test]
fn what_doubles_at_each_step_is_given_up() {
    let doubling =
        |body| format!("#define G(x) {body}\n#define F(x) G(x)\n{}", nested("F", 60, "a"));
    let chain: String = (0..60).map(|n| format!("#define M{} M{n} M{n}\n", n + 1)).collect();
    let too_large = limits::at_most(0, 1).err();
    for source in [doubling("x x"), doubling("x ## x"), doubling("#x"), chain + "#define M0\nM60"] {
        assert_eq!(folder(&source, &[]).imitation().err(), too_large, "{source}");
    }
}

#[test]
fn a_guess_does_not_excuse_endless_includes() {
    let unused = format!("#define UNUSED {}\n", "a ".repeat(1000));
    let source = format!("__has_builtin(a)\n{unused}{}", "#include \"main.cpp\"\n".repeat(2));
    assert_eq!(folder(&source, &[]).imitation(), Err(Unsure("includes nested too deeply")));
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn earlier_passes_change_nothing(
        lines in prop::collection::vec(prop::sample::select(&[
            "A F(B) \"s\"", "F", "(A)", "F(", ")", "__COUNTER__ __LINE__", "C", "#undef A", "#define B A",
            "#if F(A) + defined B\n#define C 1\n#else\nF(B)\n#endif", "#include \"a.h\"",
            "#if A == 2\n#pragma GCC warning \"w\"\n#endif", "_Pragma(\"unroll\")", "#if __COUNTER__\nc\n#endif",
            "_Pragma(\"push_macro(\\\"A\\\")\")", "_Pragma(\"pop_macro(\\\"A\\\")\")", "__has_builtin(A)",
        ][..]), 1..12),
    ) {
        let header = "A B __COUNTER__\n#if A > 1\n_Pragma(\"once\")\n#endif\nC __FILE__";
        let folder = folder(&format!("#define F(x) x\n{}\n", lines.join("\n")), &[("a.h", header)]);
        let mut warm = folder.preprocessor();
        for options in ["", "#define A 1", "#define A 2", "#define B 1\n#define A 1", "#define A 2", ""] {
            let run = |own: &mut Preprocessor| own.run(&folder, options, "main.cpp").map(|own| (own.text, own.files, own.remarks));
            prop_assert_eq!(run(&mut warm), run(&mut folder.preprocessor()));
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn whatever_it_accepts_gives_the_tokens_that_gcc_gives(
        bodies in prop::collection::vec("( ?(A|F|G|x|y|x ## y|#x|__VA_ARGS__|F\\(x\\)|G\\(A, y\\)|\\(|\\)|,|\\+|1)){0,4}", 3),
        text in "( ?(A|F|G|F\\(A\\)|F\\(\\)|G\\(F, 2\\)|G\\(,,\\)|S\\(A\\)|S\\(F\\(A\\) G\\(1,\\)\\)|\\(z\\)|\n)){1,6}",
    ) {
        let [a, f, g] = [0, 1, 2].map(|n| &bodies[n]);
        let source = format!("#define A {a}\n#define F(x) {f}\n#define G(x, y, ...) {g}\n#define Q(...) #__VA_ARGS__\n#define S(...) Q(__VA_ARGS__)\n{text}\n");
        let folder = folder(&source, &[]);
        if let Ok(own) = folder.imitation() {
            prop_assert!(folder.gcc().is_some_and(|gcc| Likeness::of(&own).tokens == Likeness::of(&gcc).tokens), "{source}\n{}", String::from_utf8_lossy(&own));
        }
    }
}

#[test]
fn places_are_alike_however_the_lines_are_reached() {
    let like = |text: &str| Likeness::of(text.as_bytes());
    let plain = like("# 1 \"a.h\"\nint a;\n\nint b;\n");
    assert_eq!(plain, like("# 1 \"a.h\" 3\nint\n# 1 \"a.h\"\n a;\n# 3 \"a.h\"\nint b;\n"));
    for moved in ["# 1 \"a.h\"\nint a;\nint b;\n", "# 1 \"b.h\"\nint a;\n\nint b;\n"] {
        assert!(like(moved).tokens == plain.tokens && like(moved).places != plain.places);
    }
}
