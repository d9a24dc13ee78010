//! NVIDIA's libraries as data: their headers, their link names and the packages that hold them.

/// One library of the CUDA toolkit.
#[derive(Debug, PartialEq, Eq)]
pub struct Library {
    /// `cufft` for `-lcufft`.
    pub name: &'static str,
    /// The headers whose functions it defines.
    pub headers: &'static [&'static str],
    /// The conda package, without `-dev` or `-static`. `None` when it comes with the compiler.
    pub package: Option<&'static str>,
}

const fn row(
    name: &'static str,
    headers: &'static [&'static str],
    package: &'static str,
) -> Library {
    Library { name, headers, package: Some(package) }
}

const fn base(name: &'static str, headers: &'static [&'static str]) -> Library {
    Library { name, headers, package: None }
}

pub const LIBRARIES: &[Library] = &[
    base("cuda", &["cuda.h"]),
    base("cudadevrt", &[]),
    base("cudart", &[]),
    row("cublas", &["cublas_v2.h", "cublas.h", "cublas_api.h", "cublasXt.h"], "libcublas"),
    row("cublasLt", &["cublasLt.h"], "libcublas"),
    row("cufft", &["cufft.h", "cufftXt.h"], "libcufft"),
    row("cufftw", &["cufftw.h"], "libcufft"),
    row("cufile", &["cufile.h"], "libcufile"),
    row("cupti", &["cupti.h"], "cuda-cupti"),
    row("curand", &["curand.h", "curand_kernel.h"], "libcurand"),
    row("cusolver", &["cusolverDn.h", "cusolverSp.h", "cusolverRf.h"], "libcusolver"),
    row("cusolverMg", &["cusolverMg.h"], "libcusolver"),
    row("cusparse", &["cusparse.h", "cusparse_v2.h"], "libcusparse"),
    row("nppc", &["npp.h", "nppcore.h"], "libnpp"),
    row("nppial", &["nppi_arithmetic_and_logical_operations.h"], "libnpp"),
    row("nppicc", &["nppi_color_conversion.h"], "libnpp"),
    row("nppidei", &["nppi_data_exchange_and_initialization.h"], "libnpp"),
    row("nppif", &["nppi_filtering_functions.h"], "libnpp"),
    row("nppig", &["nppi_geometry_transforms.h"], "libnpp"),
    row("nppim", &["nppi_morphological_operations.h"], "libnpp"),
    row("nppist", &["nppi_statistics_functions.h", "nppi_linear_transforms.h"], "libnpp"),
    row("nppisu", &["nppi.h", "nppi_support_functions.h"], "libnpp"),
    row("nppitc", &["nppi_threshold_and_compare_operations.h"], "libnpp"),
    row("npps", &["npps.h"], "libnpp"),
    row("nvJitLink", &["nvJitLink.h"], "libnvjitlink"),
    row("nvblas", &["nvblas.h"], "libcublas"),
    row("nvfatbin", &["nvFatbin.h"], "libnvfatbin"),
    row("nvidia-ml", &["nvml.h"], "cuda-nvml"),
    row("nvjpeg", &["nvjpeg.h"], "libnvjpeg"),
    row("nvrtc", &["nvrtc.h"], "cuda-nvrtc"),
];

/// The library behind an include such as `cufft.h`, or behind that header's full path.
///
/// A source can use a header's types or device functions alone, so link the result as needed.
pub fn library_for_header(header: &str) -> Option<&'static Library> {
    let file = header.rsplit(['/', '\\']).next()?;
    LIBRARIES.iter().find(|library| library.headers.iter().any(|h| h.eq_ignore_ascii_case(file)))
}

/// The libraries whose headers those of `package` include, which conda does not bring along.
pub fn companions(package: &str) -> &'static [&'static str] {
    if package == "libcusolver" { &["cublas", "cusparse"] } else { &[] }
}

/// The library with this link name. `cufft_static` names the same one as `cufft`.
pub fn library(name: &str) -> Option<&'static Library> {
    let name = name.split_once("_static").map_or(name, |(stem, _)| stem);
    LIBRARIES.iter().find(|library| library.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_and_link_names_lead_to_packages() {
        assert_eq!(library_for_header("include/cublas_v2.h").unwrap().name, "cublas");
        assert_eq!(library_for_header("my_cufft.h"), None);
        assert_eq!(library("cufft_static_nocallback").unwrap().package, Some("libcufft"));
    }
}
