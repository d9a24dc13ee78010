//! `inspect`, beside `cuobjdump` and `readelf`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use cudapack::env::Env;
use cudapack::toolchain::Needs;
use serde_json::Value;

use crate::support::{Sandbox, stdout, toolchain};
use crate::vendor::readelf;

const KERNELS: &str = r#"
template <class T> __global__ void fill(T* to) { *to = 1; }
template __global__ void fill(double*);
extern "C" __global__ void plain(int* to) { *to = 2; }
"#;

/// The report, and whether the exit status was zero.
fn inspect(sandbox: &Sandbox, file: &Path, args: &[&str]) -> (Value, bool) {
    let outcome = sandbox.run(&[&["inspect", file.to_str().unwrap()], args].concat());
    let report = outcome.of_kind("inspect").next().unwrap_or_else(|| panic!("{}", outcome.said()));
    (report.clone(), outcome.ok)
}

fn texts<'a>(list: &'a Value, field: Option<&str>) -> Vec<&'a str> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| field.map_or(item, |field| &item[field]).as_str().unwrap()).collect()
}

fn coverage<'a>(report: &'a Value, gpu: &str) -> &'a str {
    let rows = report["sets"][0]["gpus"].as_array().unwrap();
    rows.iter().find(|row| row["arch"] == gpu).unwrap()["coverage"].as_str().unwrap()
}

fn assert_agrees_with_the_tools(report: &Value, file: &Path) {
    let (set, library) = (&report["sets"][0], &report["sets"][0]["libraries"][0]);
    let cuobjdump = toolchain("13.0").nvcc.with_file_name("cuobjdump");
    let mut listed = BTreeMap::new();
    for line in stdout(Command::new(cuobjdump).args(["-lelf", "-lptx"]).arg(file)).lines() {
        *listed.entry(line.rsplit_once(".sm_").unwrap().1.to_owned()).or_default() += 1;
    }
    let images =
        library["images"].as_array().unwrap().iter().filter(|row| row["registered"] == true);
    let count = |row: &Value| {
        let name = format!("{}.{}", row["arch"], row["kind"]).replace('"', "");
        (name, row["count"].as_u64().unwrap())
    };
    assert_eq!(images.map(count).collect::<BTreeMap<_, _>>(), listed);

    let dynamic = readelf("-d", file);
    let needed = dynamic
        .lines()
        .filter_map(|line| line.split_once("Shared library: [")?.1.strip_suffix(']'));
    let linked =
        library["needs"].as_array().unwrap().iter().filter(|need| need["at_run_time"] == false);
    assert_eq!(
        linked.map(|need| need["name"].as_str().unwrap()).collect::<Vec<_>>(),
        needed.collect::<Vec<_>>()
    );
    assert!(dynamic.contains(&format!("soname: [{}]", library["soname"].as_str().unwrap())));
    assert!(
        dynamic.contains(&format!("path: [{}]", texts(&library["search_path"], None).join(":")))
    );

    let symbols = readelf("--dyn-syms", file);
    let rows = symbols.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let defined =
        rows.filter(|row| row.len() > 7 && row[4] != "LOCAL" && row[6].parse::<u16>().is_ok());
    let exports: BTreeSet<_> = defined.map(|row| row[7].split('@').next().unwrap()).collect();
    assert_eq!(texts(&library["exports"], None), Vec::from_iter(exports));

    let versions = readelf("-V", file);
    let minors =
        versions.split("Name: GLIBC_2.").skip(1).map(|rest| rest.split(['.', ' ']).next().unwrap());
    let newest = minors.map(|minor| minor.parse::<u16>().unwrap()).max().unwrap();
    assert_eq!(set["requires"]["glibc"], format!("2.{newest}"));
}

#[test]
fn it_agrees_with_the_tools_on_cudapacks_output_and_answers_for_a_card() {
    let mut project = Sandbox::quick("[nuget]\nbindings = \"none\"", &[("k.cu", KERNELS)]);
    project.env.insert("CUDAPACK_GPUS".into(), "120@12.8".into());
    for (cuda, sass, ptx) in [("12.9", 525, 575), ("13.0", 580, 580)] {
        project.edit("cudapack.toml", "12.9", cuda);
        let built = project.build(&["--arch", "80,90a"]);
        let (report, ok) = inspect(&project, built.library(), &["--gpu", "RTX 5090"]);
        assert!(ok, "{report}");
        assert_agrees_with_the_tools(&report, built.library());
        let set = &report["sets"][0];
        let driver = &set["requires"]["driver"];
        assert_eq!(
            (&driver["sass"]["series"], &driver["ptx"]["series"]),
            (&sass.into(), &ptx.into())
        );
        assert_eq!(
            texts(&set["libraries"][0]["kernels"], None),
            ["plain", "void fill<double>(double*)"]
        );
        let found = ["75", "86", "90", "120"].map(|gpu| coverage(&report, gpu));
        assert_eq!(found, ["unsupported", "native", "native", "jit"]);
        let [here, asked] = [0, 1].map(|index| &report["verdicts"][index]);
        assert_eq!(
            (&here["runs"], &asked["runs"]),
            (&false.into(), &true.into()),
            "{here} {asked}"
        );
        assert!(!inspect(&project, built.library(), &["--gpu", "T4"]).1);
    }

    let packed = project.pack(&["--arch", "80,90a"]);
    let [nupkg, tarball] = [0, 1].map(|index| inspect(&project, &packed.archives[index], &[]));
    assert!(nupkg.1 && tarball.1);
    assert_eq!(nupkg.0["sets"][0]["libraries"], tarball.0["sets"][0]["libraries"]);
    let page = stdout(project.command().args(["cudapack", "inspect"]).arg(&packed.archives[0]));
    assert!(page.contains("120  RTX 50 series                   compiled at first load"), "{page}");

    // The same library with one byte more still loads, and is not the one that was packed.
    let folder = project.untar(&packed.archives[1]);
    let library = std::fs::OpenOptions::new().append(true).open(folder.join("lib/libdemo.so"));
    library.unwrap().write_all(&[0]).unwrap();
    stdout(Command::new("tar").args(["cf", "../altered.tar", "."]).current_dir(&folder));
    let (report, ok) = inspect(&project, &folder.with_file_name("altered.tar"), &[]);
    assert_eq!((texts(&report["faults"], Some("kind")), ok), (vec!["altered"], false));

    for archive in &packed.archives[..2] {
        let mut bytes = std::fs::read(archive).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0x55;
        for damaged in [&bytes[..middle], &bytes[..]] {
            project.write("damaged", damaged);
            assert!(project.fails(&["inspect", "damaged"]).contains("truncated or damaged"));
        }
    }
}

#[test]
fn it_agrees_with_the_tools_on_cufft_and_curand() {
    let (sandbox, env) = (Sandbox::new(&[]), Env::capture().unwrap());
    for name in ["cufft", "curand"] {
        let needs =
            Needs { cuda: "12.9".parse().ok(), libs: vec![name.into()], ..Needs::default() };
        let cache = cudapack::cache::Cache::open(&env).unwrap();
        let dirs = cudapack::toolchain::resolve(&needs, &env, &cache, &|_| ()).unwrap().lib_dirs;
        let file =
            dirs.iter().map(|dir| dir.join(format!("lib{name}.so"))).find(|f| f.exists()).unwrap();
        let (report, ok) = inspect(&sandbox, &file, &[]);
        assert!(ok, "{}", report["faults"]);
        assert_agrees_with_the_tools(&report, &file);
        // cuobjdump finds only an empty module in cuFFT, whose kernels are kept as data.
        assert_eq!(
            ["35", "60", "120"].map(|gpu| coverage(&report, gpu)),
            ["unsupported", "native", "native"]
        );
    }
}

#[test]
fn it_finds_the_faults_of_other_peoples_builds() {
    let sandbox = Sandbox::new(&[("k.cu", KERNELS), ("other.cu", "__global__ void other() {}")]);
    let tools = toolchain("12.9");
    let nvcc = |args: &str| {
        let mut nvcc = Command::new(&tools.nvcc);
        nvcc.arg("-ccbin")
            .arg(&tools.host.cxx)
            .args(["-w", "-Xcompiler=-fPIC"])
            .args(args.split(' '));
        stdout(nvcc.current_dir(&sandbox.root));
    };
    nvcc("-c k.cu -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90");
    nvcc("-c other.cu -gencode=arch=compute_80,code=sm_80");
    sandbox.c_library("libgone.so", "int gone;", "");
    // This link adds an empty module for sm_52, which must not count.
    nvcc(
        "-shared k.o other.o -o libtheirs.so -Xlinker=-zexecstack,-rpath=/home/them/lib,--no-as-needed -L. -lgone -Xlinker=-u,__cxa_throw -Xcompiler=-static-libstdc++",
    );
    std::fs::remove_file(sandbox.root.join("libgone.so")).unwrap();
    let (report, ok) = inspect(&sandbox, Path::new("libtheirs.so"), &[]);
    let kinds = ["missing", "search-path", "executable-stack", "leaked-symbols"];
    assert_eq!((texts(&report["faults"], Some("kind")), ok), (kinds.into(), false));
    assert_eq!(
        ["52", "80", "90"].map(|gpu| coverage(&report, gpu)),
        ["unsupported", "native", "partial"]
    );

    nvcc("-fatbin k.cu -gencode=arch=compute_100f,code=compute_100f --compress-mode=size");
    let (report, ok) = inspect(&sandbox, Path::new("k.fatbin"), &[]);
    assert!(ok && texts(&report["sets"][0]["libraries"][0]["kernels"], None).contains(&"plain"));
    assert_eq!(report["sets"][0]["requires"]["driver"]["sass"]["series"], 550);
    assert_eq!(["103", "120"].map(|gpu| coverage(&report, gpu)), ["jit", "unsupported"]);

    sandbox.write("cut.fatbin", &std::fs::read(sandbox.root.join("k.fatbin")).unwrap()[..100]);
    sandbox.write("empty.so", "");
    let mut huge = tar::Header::new_gnu();
    huge.set_path("libhuge.so").unwrap();
    huge.set_size(9 << 30);
    huge.set_cksum();
    sandbox.write("huge.tar", huge.as_bytes());
    for (file, expected) in [
        ("cut.fatbin", "truncated or damaged"),
        ("empty.so", "not a Linux library"),
        ("k.o", "not a shared library"),
        ("huge.tar", "too large"),
        (".", "not a file"),
    ] {
        let said = sandbox.fails(&["inspect", file]);
        assert!(said.contains(expected), "{file}: {said}");
    }
}

#[test]
fn a_name_in_the_file_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new(&[]);
    sandbox.c_library("libneed.so", "int need;", "-Wl,-soname,libneed\x1b[2J.so");
    let flags = "-Wl,-soname,libodd\x1b[2J.so -L@ -lneed";
    sandbox.c_library("libodd.so", "int odd;", flags);
    let output = sandbox.command().args(["inspect", "libodd.so", "--color=always"]).output();
    let page = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(page.contains("needs libneed\u{fffd}[2J.so") && !page.contains("\x1b[2J"), "{page:?}");
}
