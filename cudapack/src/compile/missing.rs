//! What to do about a header that the compiler could not find.

const WINDOWS: [&str; 16] = [
    "afxwin.h",
    "atlbase.h",
    "comdef.h",
    "conio.h",
    "crtdbg.h",
    "d3d11.h",
    "d3d9.h",
    "direct.h",
    "intrin.h",
    "io.h",
    "process.h",
    "sdkddkver.h",
    "tchar.h",
    "windef.h",
    "windows.h",
    "winsock2.h",
];

const SAMPLES: [&str; 9] = [
    "helper_cuda.h",
    "helper_cuda_drvapi.h",
    "helper_cusolver.h",
    "helper_functions.h",
    "helper_gl.h",
    "helper_image.h",
    "helper_math.h",
    "helper_string.h",
    "helper_timer.h",
];

/// The header that GCC or Clang could not find, if that is what `line` says.
pub(super) fn header(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("fatal error: ")?;
    rest.strip_suffix(": No such file or directory")
        .or_else(|| rest.strip_prefix('\'')?.strip_suffix("' file not found"))
}

pub(super) fn remedy(header: &str) -> String {
    let name = header.rsplit(['/', '\\']).next().unwrap_or(header).to_lowercase();
    if WINDOWS.contains(&name.as_str()) {
        format!(
            "{header} is part of Windows, and Linux has none; put it, and the code that uses it, under `#ifdef _WIN32`"
        )
    } else if SAMPLES.contains(&name.as_str()) {
        format!(
            "{header} comes with NVIDIA's cuda-samples, not with the toolkit; copy their `Common` folder into the project, and add it to `include`"
        )
    } else {
        format!("add the folder that holds {header} to `include`, or pass it with -I")
    }
}
