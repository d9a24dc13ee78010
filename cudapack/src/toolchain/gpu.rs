//! Asks NVIDIA's driver what it is and which GPUs it has. Having neither is normal.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::Path;

use libloading::Library;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::arch::{Arch, Support, Targets};
use crate::cache::Cache;
use crate::env::Env;
use crate::{Context, Error, Result};

/// WSL keeps the driver's library where the loader may not look.
const LIBRARIES: [&str; 2] = ["libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"];
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

/// This machine's driver.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Driver {
    /// The newest CUDA release that it supports in full.
    pub cuda: Version,
    pub gpus: Vec<Gpu>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// Its compute capability.
    pub arch: Arch,
}

/// The driver, if there is one. `CUDAPACK_GPUS=86,90@12.4` or `none` takes the real one's place.
pub fn probe(env: &Env) -> Result<Option<Driver>> {
    if let Some(text) = env.text("CUDAPACK_GPUS") {
        return described(text).context(|| "cannot use CUDAPACK_GPUS");
    }
    // SAFETY: NVIDIA's library is made to be loaded at run time; cudart does the same.
    let Some(library) = LIBRARIES.iter().find_map(|name| unsafe { Library::new(*name) }.ok())
    else {
        return Ok(None);
    };
    // Its threads may still be running, so it is never unloaded.
    interview(&std::mem::ManuallyDrop::new(library))
}

/// [`probe`], remembered until the machine restarts: starting the driver can take seconds.
pub fn remembered(env: &Env, cache: &Cache) -> Result<Option<Driver>> {
    if env.get("CUDAPACK_GPUS").is_some() {
        return probe(env);
    }
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    let module = std::fs::read_to_string("/proc/driver/nvidia/version").ok();
    let settings = ["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"];
    let key = ("gpus", boot, module, settings.map(|name| env.text(name)));
    cache.memo(&key, &["/dev/nvidiactl", "/dev/dxg"].map(Path::new), || probe(env))
}

/// The compute capabilities of this machine's GPUs, for `native`.
pub fn archs(env: &Env, cache: &Cache) -> Result<Vec<Arch>> {
    Ok(remembered(env, cache)?.iter().flat_map(|driver| &driver.gpus).map(|gpu| gpu.arch).collect())
}

fn described(text: &str) -> Result<Option<Driver>> {
    if text == "none" {
        return Ok(None);
    }
    let malformed = || Error::new(format!("`{text}` is not of the form `86,90@12.4`"));
    let (list, cuda) = text.split_once('@').ok_or_else(malformed)?;
    let gpu = |word: &str| -> Result<_> {
        let arch: Arch = word.parse()?;
        Ok(Gpu { name: arch.cards().unwrap_or("GPU").to_owned(), arch })
    };
    let cuda = format!("{cuda}.0").parse().map_err(|_| malformed())?;
    Ok(Some(Driver { cuda, gpus: list.split_terminator(',').map(gpu).collect::<Result<_>>()? }))
}

fn interview(library: &Library) -> Result<Option<Driver>> {
    type Count = unsafe extern "C" fn(*mut c_int) -> c_int;
    let check = |code: c_int| match code {
        0 => Ok(()),
        _ => Err(Error::new(format!("NVIDIA's driver does not work (CUDA error {code})"))
            .hint("run `nvidia-smi`; after a driver upgrade, restart the machine")),
    };
    // SAFETY: the signatures are those of cuda.h, and every pointer is to a live local that is as
    // large as the call is told.
    unsafe {
        let init = library.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit")?;
        let get_version = library.get::<Count>("cuDriverGetVersion")?;
        let get_count = library.get::<Count>("cuDeviceGetCount")?;
        let get = library.get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>("cuDeviceGet")?;
        let get_name = library
            .get::<unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int>("cuDeviceGetName")?;
        let get_attribute = library
            .get::<unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int>(
                "cuDeviceGetAttribute",
            )?;

        let (mut version, mut count) = (0, 0);
        match init(0) {
            STUB_LIBRARY => return Ok(None),
            NO_DEVICE => {}
            code => check(code).and_then(|()| check(get_count(&mut count)))?,
        }
        check(get_version(&mut version))?;
        let mut gpus = Vec::new();
        for ordinal in 0..count {
            let (mut device, mut major, mut minor, mut name) = (0, 0, 0, [0u8; 256]);
            check(get(&mut device, ordinal))?;
            check(get_name(name.as_mut_ptr().cast(), 255, device))?;
            check(get_attribute(&mut major, CAPABILITY_MAJOR, device))?;
            check(get_attribute(&mut minor, CAPABILITY_MINOR, device))?;
            let name = CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned();
            gpus.push(Gpu { name, arch: Arch::plain(u16::try_from(major * 10 + minor)?) });
        }
        let version = u64::try_from(version)?;
        Ok(Some(Driver { cuda: Version::new(version / 1000, version % 1000 / 10, 0), gpus }))
    }
}

impl Driver {
    /// Why this machine cannot run `targets` as built by this toolkit, with the remedies.
    pub fn objections(&self, targets: &Targets, toolkit: &Version) -> Vec<Error> {
        let release = |version: &Version| format!("{}.{}", version.major, version.minor);
        let (ours, theirs) = (release(&self.cuda), release(toolkit));
        if self.cuda.major < toolkit.major {
            let message = format!(
                "this machine's driver is for CUDA {ours}, and cannot run CUDA {theirs} code"
            );
            // No toolkit before CUDA 12 can be installed.
            let older = (self.cuda.major >= 12)
                .then(|| format!(", or set `cuda = \"{}\"`", self.cuda.major));
            return vec![
                Error::new(message).hint(format!("update the driver{}", older.unwrap_or_default())),
            ];
        }
        let can_jit = (self.cuda.major, self.cuda.minor) >= (toolkit.major, toolkit.minor);
        let objection = |Gpu { name, arch }: &Gpu| {
            let why = match targets.support(*arch) {
                Support::None => format!("the library has no code for architecture {arch}"),
                Support::Jit(_) if !can_jit => {
                    format!(
                        "it has only PTX for it, and a CUDA {ours} driver cannot compile CUDA {theirs}'s"
                    )
                }
                _ => return None,
            };
            let older = if arch.number < 75 && toolkit.major > 12 {
                ", and set `cuda = \"12.9\"`"
            } else {
                ""
            };
            let error = Error::new(format!("this machine's {name} cannot run the library: {why}"));
            Some(error.hint(format!("add {arch} to `arch`{older}")))
        };
        let mut objections: Vec<_> = self.gpus.iter().filter_map(objection).collect();
        objections.dedup();
        objections
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_objects_to_code_that_it_cannot_run() {
        let targets = Targets::with_fallback([Arch::plain(80)]);
        for (machine, expected) in [
            ("86@12.2", None),
            ("90@12.9", None),
            ("90@12.4", Some("only PTX")),
            ("75,75@13.0", Some("no code for architecture 75")),
            ("80@11.8", Some("driver is for CUDA 11.8")),
        ] {
            let driver = described(machine).unwrap().unwrap();
            let found = driver.objections(&targets, &Version::new(12, 9, 86));
            assert_eq!(found.len(), usize::from(expected.is_some()), "{machine}");
            assert!(found.iter().zip(expected).all(|(error, text)| error.message.contains(text)));
        }
    }

    #[test]
    fn a_remedy_names_only_toolkits_that_can_be_installed() {
        let targets = Targets::with_fallback([Arch::plain(80)]);
        for (machine, remedy) in [
            ("80@11.8", "update the driver"),
            ("80@12.4", "update the driver, or set `cuda = \"12\"`"),
            ("61@13.0", "add 61 to `arch`, and set `cuda = \"12.9\"`"),
            ("75@13.0", "add 75 to `arch`"),
        ] {
            let driver = described(machine).unwrap().unwrap();
            let found = driver.objections(&targets, &Version::new(13, 0, 88));
            assert_eq!(found[0].hint.as_deref(), Some(remedy));
        }
    }
}
