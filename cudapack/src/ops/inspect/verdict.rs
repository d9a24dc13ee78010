//! Answers "will it run?", for this machine and for any GPU that was asked about.

use serde::Serialize;

use super::Set;
use crate::Result;
use crate::arch::Arch;
use crate::bundle::{Coverage, CudaVersion, Machine};
use crate::cache::Cache;
use crate::env::Env;
use crate::toolchain::{GlibcVersion, gpu};

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub subject: String,
    pub runs: bool,
    pub why: String,
    /// False for this machine, which gets a verdict unasked.
    pub asked: bool,
}

pub fn verdicts(sets: &[Set], asked: &[(String, Arch)], env: &Env) -> Result<Vec<Verdict>> {
    let fits = |set: &&Set| set.machine.is_none_or(|machine| machine == Machine::HOST);
    let Some(set) = sets.iter().find(fits).or(sets.first()) else { return Ok(Vec::new()) };
    let verdict = |subject: String, asked, outcome: Result<String, String>| {
        let runs = outcome.is_ok();
        Verdict { subject, runs, why: outcome.unwrap_or_else(|why| why), asked }
    };
    let here = |outcome| verdict("This machine".into(), false, outcome);

    let mut verdicts = Vec::new();
    let glibc = set.requires.glibc.zip(own_glibc()).filter(|(needed, own)| needed > own);
    match (gpu::remembered(env, &Cache::open(env)?), glibc) {
        _ if !fits(&set) => verdicts.push(here(Err(format!("it is {}", Machine::HOST)))),
        (_, Some((needed, own))) => {
            verdicts.push(here(Err(format!("it has glibc {own}, and {needed} is needed"))));
        }
        _ if set.gpus.is_empty() => {}
        (Ok(Some(driver)), _) if !driver.gpus.is_empty() => {
            let cuda = CudaVersion::new(driver.cuda.major as u16, driver.cuda.minor as u16);
            let mut gpus = driver.gpus;
            gpus.dedup();
            verdicts.extend(gpus.iter().map(|gpu| {
                let subject = format!("This machine's {}", gpu.name);
                verdict(subject, false, outcome(set, gpu.arch, Some(cuda)))
            }));
        }
        (Ok(_), _) => verdicts.push(here(Err("it has no NVIDIA GPU".into()))),
        (Err(error), _) => verdicts.push(here(Err(error.message))),
    }
    let answer =
        |(name, arch): &(String, Arch)| verdict(name.clone(), true, outcome(set, *arch, None));
    verdicts.extend(asked.iter().map(answer));
    Ok(verdicts)
}

/// How a GPU runs the set, or why it does not. `driver` is the one that it has, if that is known.
fn outcome(set: &Set, gpu: Arch, driver: Option<CudaVersion>) -> Result<String, String> {
    let floors = set.requires.driver;
    let (how, floor) = match set.coverage(gpu) {
        None => return Ok("there is no GPU code".into()),
        Some(Coverage::Native) => ("native code", floors.sass),
        Some(Coverage::Jit) => ("PTX, compiled at first load", floors.ptx),
        Some(Coverage::Partial) => {
            return Err(format!("some kernels have no code for architecture {gpu}"));
        }
        Some(Coverage::Unsupported) => {
            return Err(format!("there is no code for architecture {gpu}"));
        }
    };
    match (floor, driver) {
        (Some(floor), Some(driver)) if driver < floor => {
            Err(format!("{how}, needs {}, and this one is for CUDA {driver}", floor.driver()))
        }
        (Some(floor), None) => Ok(format!("{how}, with {}", floor.driver())),
        _ => Ok(how.into()),
    }
}

fn own_glibc() -> Option<GlibcVersion> {
    let this = libloading::os::unix::Library::this();
    // SAFETY: this is the function's signature, and it returns a static C string.
    let version = unsafe {
        let get =
            this.get::<unsafe extern "C" fn() -> *const std::ffi::c_char>("gnu_get_libc_version");
        std::ffi::CStr::from_ptr(get.ok()?())
    };
    version.to_str().ok()?.parse().ok()
}
