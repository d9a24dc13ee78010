use proptest::prelude::*;

use super::*;

const OPTIONS: Options = Options {
    is_toolchain: &|file| file == b"lib.h",
    has_line_info: false,
    sequel: b"",
    is_target_specific: |name| name == b"__special",
};

/// A unit whose toolchain header has `library`, one declaration to a line.
fn unit(library: &str, own: &str) -> Vec<u8> {
    let text = format!("# 0 \"k.cu\"\n# 1 \"lib.h\" 3\n{library}\n# 1 \"k.cu\"\n{own}\n");
    text.replace("DEV", "__attribute__((device))")
        .replace("KERNEL", "__attribute__((global))")
        .into_bytes()
}

fn pruned(library: &str, own: &str) -> Pruned {
    prune(&unit(library, own), &OPTIONS).unwrap()
}

/// Checks that just the lines of `library` that start with `+` are kept.
#[track_caller]
fn assert_keeps(library: &str, own: &str) {
    let lines: Vec<_> = library.trim().lines().map(|line| line.trim().split_at(1)).collect();
    let text =
        pruned(&lines.iter().map(|(_, line)| *line).collect::<Vec<_>>().join("\n"), own).text;
    let text = String::from_utf8(text.to_vec())
        .unwrap()
        .replace("__attribute__((device))", "DEV")
        .replace("__attribute__((global))", "KERNEL");
    for (mark, line) in lines {
        assert_eq!(text.contains(line.trim()), mark == "+", "{line} in:\n{text}");
    }
}

#[test]
fn only_the_host_librarys_constants_are_known_to_stay_off_the_gpu() {
    let library = "
        + namespace std {
        - inline constexpr int host = 1;
        + } namespace cuda::std {
        + inline constexpr int either = 2;
        + }";
    assert_keeps(library, "");
}

#[test]
fn a_name_keeps_all_its_declarations_and_what_they_mention() {
    let library = "
        + typedef unsigned long word;
        - typedef void (*handler)(int);
        + enum Colour { red, green = 2 };
        + word size(Colour);
        + template <class T, int N = (1 > 2)> inline auto size(T (&)[N]) -> word { return N; }
        - inline int unused() { return member; }
        - struct Other { int get(); };
        - inline int Other::get() { return 1; }
        + template <class T> struct Box { Box(); T item; };
        + template <class T> Box<T>::Box() : item{T()} {}
        - using Crate = Box<int>;
        + int item(int);
        - static_assert(sizeof(word) == 8, \"\");";
    assert_keeps(library, "int f(Box<int> b) { return size(green) + b.unused; }");
}

#[test]
fn what_has_an_effect_unmentioned_is_kept() {
    let library = "
        + DEV int table[4];
        + static Init init;
        + int defined_here() { return 1; }
        + KERNEL void kernel() {}
        + using namespace other;
        + template class Box<int>;
        + __attribute__((constructor)) static void start() {}
        + void* operator new(unsigned long);
        + template <class T> KERNEL void empty() {}
        + template <class T> void launch() { empty<T><<<1, 1>>>(); }
        + inline void instantiates() { launch<int>(); }
        - template <class T> void would_instantiate() { launch<T>(); }
        + template <bool = a < b> struct Unclear {};
        - extern int elsewhere;";
    assert_keeps(library, "");
}

#[test]
fn names_that_are_used_unwritten_are_kept_when_they_are_used() {
    let library = "
        + template <class T> struct initializer_list {};
        ? template <class T> T* begin(T&);
        ? template <class T> struct tuple_size;
        ? constexpr Metres operator\"\"_m(long double);
        ? struct Half {};
        ? Half operator+(Half, Half);
        ? template <class T> struct Pair {};
        ? template <class T> bool operator==(const Pair<T>&, const Pair<T>&);
        + template <class T> bool operator!=(const T&, const T&);";
    assert_keeps(&library.replace('?', "-"), "");
    assert_keeps(
        &library.replace('?', "+"),
        "void f(Half h, Pair<int> p) { for (auto& [a, b] : p) 1.5_m; }",
    );
}

#[test]
fn kept_text_stays_at_its_line_and_pragmas_stay_balanced() {
    let library = "inline void a() {\n#pragma GCC diagnostic push\n#pragma unroll\n}\n#pragma nv_exec_check_disable\nint b(); int c();";
    let text = String::from_utf8(pruned(library, "int d = c();").text.to_vec()).unwrap();
    let expected = "# 2 \"lib.h\" 3\n#pragma GCC diagnostic push\n# 6 \"lib.h\" 3\n         int c();\n# 1 \"k.cu\"\nint d = c();\n";
    assert_eq!(text, format!("# 0 \"k.cu\"\n{expected}"));
}

#[test]
fn the_hashes_see_what_they_must_and_no_more() {
    let base = pruned(
        "DEV inline int a() { return 1; }\nint b();",
        "KERNEL void k() { a(); } int host() { return 1; }",
    );
    let edit = |library: &str, own: &str| {
        let other = pruned(library, own);
        (other.code == base.code, other.outline == base.outline)
    };
    let (library, own) = (
        "DEV inline int a() { return 1; }\nint b();",
        "KERNEL void k() { a(); } int host() { return 1; }",
    );
    assert_eq!(edit(library, &own.replace("} int", "}\n\nint")), (true, true));
    assert_eq!(edit(&library.replace("b()", "c()"), own), (true, false));
    assert_eq!(edit(&library.replace('1', "2"), own), (false, false));
    assert_eq!(edit(library, &own.replace('1', "b()")), (false, true));
    assert_eq!(edit(library, &own.replace('1', "[] DEV { return 1; }")), (false, false));
    assert_eq!(pruned(library, "KERNEL void k() { __builtin_LINE(); }").places, Places::Lines);
    assert!(
        pruned(library, "KERNEL void k() { __special(); }").is_target_specific
            && !base.is_target_specific
    );
}

#[test]
fn a_body_that_was_not_compiled_may_differ() {
    let library = |first: u32, second: u32| {
        format!(
            "DEV inline int add(int) {{ return {first}; }}\nstruct S {{ public: DEV int add() {{ return {second}; }} }};"
        )
    };
    let used =
        UsedLines::read(b"# 2 \"lib.h\"\nstruct S;\n# 1 \"lib.h\"\n___device__ int add(int) {}\n");
    let hash = |library: String| {
        used_code(&unit(&library, "KERNEL void k(S) { add(0); }"), &used, &OPTIONS).unwrap()
    };
    assert_eq!(hash(library(1, 1)), hash(library(1, 2)));
    assert_ne!(hash(library(1, 1)), hash(library(2, 1)));
    let constant = |second| library(1, second).replace("DEV int", "DEV constexpr int");
    assert_ne!(hash(constant(1)), hash(constant(2)));
}

#[test]
fn an_architecture_number_counts_by_the_thresholds_that_it_passes() {
    let hash = |arch: u32, version: &str| {
        let library = format!(
            "template <int V, class P> struct Chain {{ using Active = If<({arch} < V), P, int>; }};"
        );
        used_code(
            &unit(&library, &format!("KERNEL void k(Chain<{version}, int>, Chain<900, int>) {{}}")),
            &UsedLines::read(b""),
            &OPTIONS,
        )
    };
    assert_eq!(hash(860, "860"), hash(890, "860"));
    assert_ne!(hash(800, "860"), hash(860, "860"));
    assert_ne!(hash(860, "860 + 10"), hash(890, "860 + 10"));
}

#[test]
fn text_that_no_compiler_would_accept_is_not_pruned() {
    for library in ["void f(};", "int a[1;", "int a; # int b;", "char c = ';"] {
        assert!(prune(&unit(library, ""), &OPTIONS).is_none(), "{library}");
    }
}

#[test]
fn no_declaration_takes_the_brace_that_ends_its_namespace() {
    for broken in ["template <class T> bool operator } (T);", "using a::template } ;"] {
        let text = pruned(&format!("namespace a {{ {broken}"), "int own;").text;
        assert!(text.contains(&b'}'), "{broken}");
    }
}

#[test]
fn nesting_takes_no_stack() {
    for (open, close) in [("namespace a {", "}"), ("struct a {", "};"), ("(", ")"), ("a<", ">")] {
        let text = unit(&format!("{}{};", open.repeat(50_000), close.repeat(50_000)), "a own;");
        assert!(prune(&text, &OPTIONS).unwrap().text.ends_with(b"a own;\n"));
        assert!(used_code(&text, &UsedLines::read(b""), &OPTIONS).is_some());
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_tokens_are_pruned_without_touching_the_users(
        library in "((template|struct|enum|typedef|using|namespace|operator|requires|extern|a|b|1|\"\"|<|>|>>|::|:|;|,|=|\\*|\\(\\)|\\(a\\)|\\{\\}|\\{ a; \\}|\\[\\]|DEV) ){0,14}",
    ) {
        let text = unit(&format!("{library};"), "int own = a;");
        let pruned = prune(&text, &OPTIONS).unwrap();
        prop_assert!(pruned.text.ends_with(b"int own = a;\n"));
        prop_assert!(used_code(&text, &UsedLines::read(b""), &OPTIONS).is_some());
    }
}
