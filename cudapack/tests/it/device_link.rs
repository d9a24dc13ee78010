//! Device code that crosses files is linked without being asked for, and nothing else is.

use crate::support::{KERNEL, Sandbox};

const FILES: [(&str, &str); 6] = [
    ("data.cu", "__constant__ float gain[2] = {2, 3};"),
    (
        "reads.cu",
        "extern __constant__ float gain[2];\n__global__ void reads(float* p) { *p = gain[1]; }",
    ),
    (
        "twice.cu",
        "__device__ float twice(float x) { return 2 * x; }\n\
        template <class T> __global__ void fill(T* p) { *p = 1; }\ntemplate __global__ void fill<int>(int*);",
    ),
    (
        "calls.cu",
        "__device__ float twice(float);\n__global__ void calls(float* p) { *p = twice(*p); }",
    ),
    ("nested.cu", "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }"),
    (
        "alone.cu",
        "template <class T> __global__ void fill(T* p);\nextern \"C\" void run(int* p) { fill<<<1, 1>>>(p); }",
    ),
];

#[test]
fn only_the_files_that_need_each_other_are_linked() {
    for cuda in ["12.9", "13.0"] {
        // With warnings off, nvcc says nothing at all about the variable.
        let project = Sandbox::quick("nvcc-flags = [\"-w\"]", &FILES);
        project.edit("cudapack.toml", "12.9", cuda);
        project.write("apart.cu", KERNEL);
        let built = project.build(&[]);
        assert_eq!(built.call("answer"), 42);

        let symbols = built.cuobjdump(&["-symbols"]);
        let cubins: Vec<&str> = symbols.split("Fatbin elf code").collect();
        let linked = cubins.iter().find(|cubin| cubin.contains("_Z5readsPf")).unwrap();
        for name in ["gain", "_Z5callsPf", "_Z5twicef", "_Z6parentv"] {
            let defines = |line: &str| line.ends_with(name) && !line.contains(" U ");
            assert!(linked.lines().any(defines), "{name} on {cuda}: {symbols}");
        }
        assert!(!linked.contains("_Z5scalePf") && symbols.contains("_Z5scalePf"), "{symbols}");

        std::fs::remove_dir_all(project.root.join("target")).unwrap();
        assert_eq!(project.build(&[]).ran_in_all(), 0);
    }
}

#[test]
fn what_cannot_be_linked_is_an_error_and_never_a_silent_zero() {
    let project = Sandbox::quick("", &FILES[1..2]);
    let said = project.fails(&["build"]);
    assert!(
        said.contains("Undefined reference to 'gain'")
            && said.contains("could not link the device code"),
        "{said}"
    );

    let project = Sandbox::quick("rdc = false", &FILES[..2]);
    let said = project.fails(&["build"]);
    assert!(said.contains("reads.cu needs device linking") && said.contains("`gain`"), "{said}");
}
