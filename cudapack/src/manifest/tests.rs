//! Manifests as people write them, and the messages for their mistakes.

use proptest::prelude::*;

use super::*;

struct Folder {
    env: Env,
    _guard: tempfile::TempDir,
}

fn folder(files: &[(&str, &str)]) -> Folder {
    let guard = tempfile::tempdir().unwrap();
    let cwd = guard.path().canonicalize().unwrap().join("My Kernels-2");
    for (name, text) in files {
        let path = cwd.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Folder { env: Env { cwd, ..Env::default() }, _guard: guard }
}

impl Folder {
    fn load(&self) -> Result<Project> {
        load(&[], &Overrides::default(), &self.env)
    }
}

fn paths(list: &[&str]) -> Vec<PathBuf> {
    list.iter().map(PathBuf::from).collect()
}

#[test]
fn a_bare_folder_and_loose_files_need_no_manifest() {
    let skipped = ["target/a.cu", "app/obj/a.c", ".git/a.cu", "sub/a.cu", "sub/cudapack.toml"];
    let files = ["b.cu", "src/a.cpp", "src/a.h", "src/k.cu"].into_iter().chain(skipped);
    let folder = folder(&files.map(|name| (name, "")).collect::<Vec<_>>());
    std::os::unix::fs::symlink("..", folder.env.cwd.join("src/cycle")).unwrap();
    std::os::unix::fs::symlink("src", folder.env.cwd.join("alias")).unwrap();
    let project = folder.load().unwrap();
    assert_eq!(project.sources, paths(&["b.cu", "src/a.cpp", "src/k.cu"]));
    assert_eq!((&*project.name, &*project.nuget.id), ("My_Kernels_2", "MyKernels2"));

    let overrides = Overrides { include: paths(&["."]), ..Overrides::default() };
    let project = load(&paths(&["src/k.cu", "src/a.cpp"]), &overrides, &folder.env).unwrap();
    assert_eq!((&*project.name, project.sources), ("k", paths(&["a.cpp", "k.cu"])));
    assert_eq!(project.compile.include, paths(&[".."]));
    assert_eq!(project.target_dir, folder.env.cwd.join("target"));
}

#[test]
fn a_manifest_saved_on_windows_equals_a_clean_one() {
    let clean = "sources = ['Src/**/*.cu']\nexclude = ['Src/old']\ninclude = ['Inc']\n\
                 arch = ['75', '86']\nglibc = '2.30'\nlibs = ['cufft']\nstd = 'c++17'";
    let windows = "\u{feff}sources = 'src\\**\\*.CU'\r\nexclude = ['.\\SRC\\Old\\']\r\n\
                   include = ['inc\\']\r\narch = [8.6, 75]\r\nglibc = 2.30\r\n\
                   libs = ['cufft.lib']\r\nstd = 17\r\n";
    let folder = folder(&[("Src/x/a.cu", ""), ("Src/old/b.cu", ""), ("Inc/a.h", ""), ("c.cu", "")]);
    let [clean, windows] = [clean, windows].map(|text| {
        std::fs::write(folder.env.cwd.join("cudapack.toml"), text).unwrap();
        folder.load().unwrap()
    });
    assert_eq!(clean.sources, paths(&["Src/x/a.cu"]));
    assert_eq!(format!("{clean:?}"), format!("{windows:?}"));
}

#[test]
fn a_backslash_in_a_real_name_is_no_separator() {
    let folder = folder(&[(r"a\b.cu", ""), ("a/c.cu", "")]);
    let project = load(&paths(&[r"a\b.cu", r"a\c.cu"]), &Overrides::default(), &folder.env);
    assert_eq!(project.unwrap().sources, paths(&["a/c.cu", r"a\b.cu"]));
}

#[test]
fn a_crate_without_settings_is_a_project_once_it_is_named() {
    let folder = folder(&[("Cargo.toml", "[package]\nname = 'geo'"), ("cuda/a.cu", "")]);
    let found = |overrides| find(&[], &overrides, &folder.env).unwrap().is_some();
    assert!(!found(Overrides::default()));
    assert!(found(Overrides { manifest_path: Some("Cargo.toml".into()), ..Overrides::default() }));
    assert!(found(Overrides { package: Some("geo".into()), ..Overrides::default() }));
}

#[test]
fn an_option_beats_the_environment_which_beats_the_manifest() {
    let manifest = "arch = 75\ndefines = ['A=1', 'B']";
    let mut folder = folder(&[("a.cu", ""), ("cudapack.toml", manifest)]);
    folder.env.vars.insert("CUDAARCHS".into(), "80".into());
    assert_eq!(folder.load().unwrap().arch, "80".parse().ok());
    let overrides =
        Overrides { arch: Some("86".into()), defines: vec!["A=2".into()], ..Overrides::default() };
    let project = load(&[], &overrides, &folder.env).unwrap();
    assert_eq!(project.arch, "86".parse().ok());
    assert_eq!(project.compile.defines, ["B", "A=2"]);
}

#[test]
fn a_workspace_member_inherits_fields_and_the_target_folder() {
    let root = "[workspace]\nmembers = ['crates/*']\n\
                [workspace.package]\nversion = '1.2.3'\nreadme = 'ABOUT.md'";
    let member = "[package]\nname = 'geo-gpu'\nversion.workspace = true\n\
                  readme.workspace = true\n[package.metadata.cudapack]";
    let folder = folder(&[
        ("Cargo.toml", root),
        ("ABOUT.md", ""),
        ("crates/geo/Cargo.toml", member),
        ("crates/geo/a.cu", ""),
        ("crates/app/Cargo.toml", "[package]\nname = 'app'"),
        ("crates/app/b.cu", ""),
    ]);
    let cwd = &folder.env.cwd;
    let project = folder.load().unwrap();
    assert_eq!((&*project.name, project.metadata.version.as_deref()), ("geo_gpu", Some("1.2.3")));
    assert_eq!(project.metadata.readme, Some(cwd.join("ABOUT.md")));
    assert_eq!(project.target_dir, cwd.join("target/geo-gpu"));

    std::fs::create_dir(cwd.join(".cargo")).unwrap();
    std::fs::write(cwd.join(".cargo/config.toml"), "build.target-dir = 'out'").unwrap();
    let choose = |name: &str| {
        load(&[], &Overrides { package: Some(name.into()), ..Overrides::default() }, &folder.env)
    };
    assert_eq!(choose("app").unwrap().target_dir, cwd.join("out/app"));
    assert_eq!(choose("geo-gpx").unwrap_err().hint.unwrap(), "did you mean `geo-gpu`?");
}

#[test]
fn features_become_macros_as_cargo_would_enable_them() {
    let manifest = "[package]\nname = 'geo'\n\
                    [dependencies]\nhalf.optional = true\nlog.optional = true\nrand = '1'\n\
                    [target.'cfg(unix)'.dependencies]\nlibc.optional = true\n\
                    [features]\ndefault = ['fast-math']\nfast-math = []\nrand = []\n\
                    f16 = ['half/std', 'libc?/std', 'dep:log', 'rand/std']";
    let folder = folder(&[("a.cu", ""), ("Cargo.toml", manifest)]);
    let enabled = |named: &str, all, no_default| -> Result<String> {
        let features = Features { named: vec![named.into()], all, no_default };
        let project = load(&[], &Overrides { features, ..Overrides::default() }, &folder.env)?;
        Ok(project.compile.defines.join(" ").replace("CARGO_FEATURE_", "").replace("=1", ""))
    };
    assert_eq!(enabled("", false, false).unwrap(), "DEFAULT FAST_MATH");
    assert_eq!(enabled("", false, true).unwrap(), "");
    assert_eq!(enabled("geo/f16", false, true).unwrap(), "F16 HALF");
    assert_eq!(enabled("libc/std, fast-math", false, true).unwrap(), "FAST_MATH LIBC");
    assert_eq!(enabled("", true, true).unwrap(), "DEFAULT F16 FAST_MATH HALF LIBC RAND");
    let hint = enabled("fastmath", false, false).unwrap_err().hint;
    assert_eq!(hint.unwrap(), "did you mean `fast-math`?");
    assert!(enabled("log", false, false).is_err());
}

#[test]
fn mistakes_get_a_place_a_cause_and_a_remedy() {
    for (line, expected) in [
        ("nvcc_flags = []", "did you mean `nvcc-flags`?"),
        ("arch = ['hopper']", "`hopper` is not a GPU architecture"),
        ("sources = ['kernal.cu']", "did you mean `kernel.cu`?"),
        ("sources = ['*.cpp']", "there are no source files"),
        ("include = [\"src\\inc\"]", "single quotes"),
        ("name = 'cuda'", "would shadow the system's libcuda.so"),
        ("name = '../x'", "cannot be a library's name"),
        ("rdc = 'yes'", "must be `true` or `false`"),
        ("link.cufft = 'statik'", "did you mean `static`?"),
        ("nuget.id = 'a..b'", "not a NuGet package id"),
        ("version = '1.x'", "not a version"),
        ("glibc = 2.5", "older than CUDA allows"),
    ] {
        let folder = folder(&[("kernel.cu", ""), ("cudapack.toml", &format!("# geo\n{line}\n"))]);
        let error = folder.load().unwrap_err().to_string();
        assert!(error.contains("cudapack.toml:2: ") && error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..crate::seeded() })]
    #[test]
    fn any_value_loads_or_is_refused_with_its_line(
        key in proptest::sample::select(settings::KEYS.split(' ').collect::<Vec<_>>()),
        value in r"'[a1é*{\[. +=-]{0,5}'|\[[0-9.]{0,3}\]|true|\{\}",
    ) {
        let folder = folder(&[("a.cu", ""), ("cudapack.toml", &format!("{key} = {value}"))]);
        if let Err(error) = folder.load() {
            prop_assert!(error.message.contains("cudapack.toml:1: "), "{}", error);
        }
    }
}
