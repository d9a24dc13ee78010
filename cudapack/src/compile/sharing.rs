//! Which architectures cicc treats alike, so that equal source gives equal PTX.
//!
//! That is a fact about one toolkit release, established by the differential check in `bench/`. A
//! release that is not listed shares nothing. Sharing always goes from an older architecture to a
//! newer one, for which its PTX is valid in any case.

use semver::Version;

use crate::arch::{Arch, Suffix};

struct Release {
    version: (u64, u64),
    classes: &'static [&'static [u16]],
    /// For code with `__launch_bounds__`. From those, and from how many blocks fit on a
    /// multiprocessor, cicc works out whether to recompute values rather than keep them.
    bounded: &'static [&'static [u16]],
}

const RELEASES: [Release; 3] = [
    Release {
        version: (12, 9),
        classes: &[&[60, 61], &[75, 80, 86, 89, 90], &[100, 120]],
        bounded: &[&[60, 61], &[75, 86], &[80, 90], &[100, 120]],
    },
    Release {
        version: (13, 0),
        classes: &[&[75, 80, 86, 89, 90], &[100, 120]],
        bounded: &[&[75, 86], &[80, 90], &[100, 120]],
    },
    Release {
        version: (13, 2),
        classes: &[&[75, 80, 86, 89, 90]],
        bounded: &[&[75, 86], &[80, 90]],
    },
];

/// How the names start that cicc itself lowers, or checks, differently for each architecture.
const TARGET_SPECIFIC: [&str; 6] = [
    "__nv_atomic_",
    "__nvvm_reflect",
    "__builtin_nvvm",
    "__nv_associate_access",
    "_Float16",
    "__bf16",
];

/// Whether PTX for `older` serves for `newer` too, given equal source.
pub(super) fn alike(toolkit: &Version, older: Arch, newer: Arch, has_launch_bounds: bool) -> bool {
    let release =
        RELEASES.iter().filter(|release| release.version == (toolkit.major, toolkit.minor));
    let mut classes = release
        .flat_map(|release| if has_launch_bounds { release.bounded } else { release.classes });
    let has =
        |class: &[u16], arch: Arch| arch.suffix == Suffix::None && class.contains(&arch.number);
    older < newer && classes.any(|class| has(class, older) && has(class, newer))
}

/// Whether code that mentions `name` must be compiled for each architecture.
pub(super) fn is_target_specific(name: &[u8]) -> bool {
    TARGET_SPECIFIC.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// The PTX that cicc would have written for `arch`, given what it wrote for one that is alike.
pub(super) fn retarget(mut ptx: Vec<u8>, arch: Arch) -> Option<Vec<u8>> {
    const DIRECTIVE: &[u8] = b"\n.target sm_";
    let start = memchr::memmem::find(&ptx, DIRECTIVE)? + DIRECTIVE.len();
    let digits = ptx[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    ptx.splice(start..start + digits, arch.to_string().into_bytes());
    Some(ptx)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_proven_pairs_share_and_only_upwards() {
        let shares = |toolkit: &str, older: &str, newer: &str| {
            alike(&toolkit.parse().unwrap(), older.parse().unwrap(), newer.parse().unwrap(), false)
        };
        assert!(shares("12.9.86", "75", "90"));
        assert!(
            !shares("12.9.86", "90", "75")
                && !shares("12.9.86", "70", "75")
                && !shares("12.9.86", "80", "90a")
        );
        assert!(!alike(&Version::new(13, 0, 88), Arch::plain(86), Arch::plain(89), true));
        assert!(!shares("14.0.1", "80", "86"));
    }
}
