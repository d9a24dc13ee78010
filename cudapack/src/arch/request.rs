//! The `arch` setting: every way that people write it, and the targets it stands for.

use std::collections::BTreeSet;
use std::str::FromStr;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Arch, Suffix, Targets};
use crate::{Error, Result};

/// One cubin for each generation of data-centre and desktop cards since Pascal.
const DEFAULT: [u16; 9] = [60, 70, 75, 80, 86, 89, 90, 100, 120];

/// The architectures that a user asked for, before a toolkit has been consulted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArchRequest(BTreeSet<Item>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Item {
    Cubin(Arch),
    Ptx(Arch),
    AtLeast(u16),
    Native,
    All,
    AllMajor,
}

impl FromStr for Arch {
    type Err = Error;

    /// Reads `86`, `8.6`, `sm_86`, `sm86`, `compute_86`, `90a` and `10.0f`.
    fn from_str(text: &str) -> Result<Self> {
        parse_arch(&text.trim().to_ascii_lowercase()).ok_or_else(|| unknown(text))
    }
}

fn parse_arch(word: &str) -> Option<Arch> {
    let prefixes = ["compute_", "sm_", "sm"];
    let word = prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)).unwrap_or(word);
    let (digits, suffix, oldest) = match (word.strip_suffix('a'), word.strip_suffix('f')) {
        (Some(digits), _) => (digits, Suffix::Specific, 90),
        (_, Some(digits)) => (digits, Suffix::Family, 100),
        _ => (word, Suffix::None, 20),
    };
    let digits = match digits.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
        _ => digits.to_owned(),
    };
    let number = digits.parse().ok().filter(|number| (oldest..1000).contains(number))?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(Arch { number, suffix })
}

fn unknown(word: &str) -> Error {
    Error::new(format!("`{word}` is not a GPU architecture")).hint(
        "write a compute capability such as `86`, `8.6`, `sm_86` or `90a`, \
         or one of `80+`, `native`, `all-major` and `all`",
    )
}

fn parse_word(word: &str) -> Option<Vec<Item>> {
    Some(match word {
        "native" => vec![Item::Native],
        "all" => vec![Item::All],
        "all-major" => vec![Item::AllMajor],
        _ => {
            if let Some(arch) = word.strip_suffix("+ptx") {
                let arch = parse_arch(arch)?;
                vec![Item::Cubin(arch), Item::Ptx(arch)]
            } else if let Some(arch) = word.strip_suffix('+') {
                let arch = parse_arch(arch).filter(|arch| arch.suffix == Suffix::None)?;
                vec![Item::AtLeast(arch.number)]
            } else if word.starts_with("compute_") || word.ends_with("-virtual") {
                vec![Item::Ptx(parse_arch(word.strip_suffix("-virtual").unwrap_or(word))?)]
            } else {
                vec![Item::Cubin(parse_arch(word.strip_suffix("-real").unwrap_or(word))?)]
            }
        }
    })
}

impl FromStr for ArchRequest {
    type Err = Error;

    /// Reads a list in the spelling of nvcc, CMake or PyTorch.
    fn from_str(list: &str) -> Result<Self> {
        let mut items = BTreeSet::new();
        let words = list.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
        for word in words.filter(|word| !word.is_empty()) {
            items.extend(parse_word(&word.to_ascii_lowercase()).ok_or_else(|| unknown(word))?);
        }
        if items.is_empty() {
            return Err(Error::new("the list of architectures is empty")
                .hint("name one, such as `86`, or leave the setting out to get the default"));
        }
        Ok(Self(items))
    }
}

impl ArchRequest {
    /// Whether the result depends on this machine's GPUs.
    pub fn is_native(&self) -> bool {
        self.0.contains(&Item::Native)
    }

    /// The architectures that are named outright, which a toolkit must therefore have.
    pub fn named(&self) -> impl Iterator<Item = Arch> {
        self.0.iter().filter_map(|item| match item {
            Item::Cubin(arch) | Item::Ptx(arch) => Some(*arch),
            _ => None,
        })
    }
}

impl Targets {
    /// These cubins, with PTX of the newest plain one for GPUs that do not exist yet.
    pub fn with_fallback(cubins: impl IntoIterator<Item = Arch>) -> Self {
        Self::complete(cubins.into_iter().collect(), BTreeSet::new())
    }

    fn complete(cubins: BTreeSet<Arch>, mut ptx: BTreeSet<Arch>) -> Self {
        ptx.extend(cubins.union(&ptx).filter(|arch| arch.suffix == Suffix::None).max().copied());
        Self { cubins: cubins.into_iter().collect(), ptx: ptx.into_iter().collect() }
    }

    /// What `request`, or the default, means with a toolkit that has `archs`. `gpus` gives the
    /// compute capabilities of this machine's GPUs, and is called only for `native`.
    pub fn resolve(
        request: Option<&ArchRequest>,
        toolkit: &Version,
        archs: &[Arch],
        gpus: impl FnOnce() -> Result<Vec<Arch>>,
    ) -> Result<Self> {
        let known = archs.iter().copied().filter(|arch| arch.suffix == Suffix::None);
        let defaults = known.clone().filter(|arch| DEFAULT.contains(&arch.number));
        let Some(request) = request else { return Ok(Self::with_fallback(defaults)) };
        let lacks = |arch| unsupported(arch, toolkit, archs);
        // nvcc lists `90` and leaves `90a` implied.
        let is_known = |arch: &Arch| archs.iter().any(|known| known.number == arch.number);
        if let Some(arch) = request.named().find(|arch| !is_known(arch)) {
            return Err(lacks(arch));
        }

        let (mut cubins, mut ptx) = (BTreeSet::new(), BTreeSet::new());
        for item in &request.0 {
            match *item {
                Item::Cubin(arch) => cubins.extend([arch]),
                Item::Ptx(arch) => ptx.extend([arch]),
                Item::AtLeast(number) => {
                    let first = known.clone().filter(|arch| arch.number >= number).min();
                    cubins.insert(first.ok_or_else(|| lacks(Arch::plain(number)))?);
                    cubins.extend(defaults.clone().filter(|arch| arch.number >= number));
                }
                Item::All => cubins.extend(known.clone()),
                Item::AllMajor => {
                    cubins.extend(known.clone().min());
                    cubins.extend(known.clone().filter(|arch| arch.number % 10 == 0));
                }
                Item::Native => {}
            }
        }
        if request.is_native() {
            let gpus = gpus()?;
            if gpus.is_empty() {
                return Err(Error::new("`native` needs a GPU, and this machine has none")
                    .hint("name the architectures, as in `--arch 86`, or use the default"));
            }
            for gpu in gpus {
                // A GPU that is newer than the toolkit runs the toolkit's newest code.
                let best = known.clone().filter(|arch| *arch <= gpu).max();
                cubins.insert(best.ok_or_else(|| lacks(gpu))?);
            }
        }
        Ok(Self::complete(cubins, ptx))
    }
}

fn unsupported(arch: Arch, toolkit: &Version, archs: &[Arch]) -> Error {
    let list: Vec<_> = archs.iter().map(Arch::to_string).collect();
    let remedy = match arch.number {
        ..50 => "since CUDA 12 and later have nothing for GPUs before Maxwell",
        _ if archs.iter().all(|known| arch < *known) => {
            "or choose an older toolkit, as in `cuda = \"12.9\"`"
        }
        _ => "or choose another toolkit with the `cuda` key",
    };
    let Version { major, minor, .. } = toolkit;
    Error::new(format!("CUDA {major}.{minor} cannot compile for architecture {arch}"))
        .hint(format!("use one of {}, {remedy}", list.join(", ")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn resolve(list: Option<&str>, gpus: &[u16]) -> Result<String> {
        let archs = [75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121].map(Arch::plain);
        let request = list.map(str::parse).transpose()?;
        let gpus = || Ok(gpus.iter().copied().map(Arch::plain).collect());
        let targets = Targets::resolve(request.as_ref(), &Version::new(13, 0, 88), &archs, gpus)?;
        let join = |list: &[Arch]| list.iter().map(Arch::to_string).collect::<Vec<_>>().join(" ");
        Ok(format!("{} | {}", join(&targets.cubins), join(&targets.ptx)))
    }

    #[test]
    fn requests_resolve_to_targets() {
        assert_eq!(resolve(None, &[86]).unwrap(), "75 80 86 89 90 100 120 | 120");
        for same in ["75;86", "7.5 8.6+PTX", "SM_86, sm75", "86-real;75-real", "75,compute_86,86"] {
            assert_eq!(resolve(Some(same), &[]).unwrap(), "75 86 | 86", "{same}");
        }
        for (list, expected) in [
            ("80,90a", "80 90a | 80"),
            ("90a", "90a | "),
            ("75,90-virtual", "75 | 90"),
            ("87+", "87 89 90 100 120 | 120"),
            ("60+", "75 80 86 89 90 100 120 | 120"),
            ("all-major", "75 80 90 100 110 120 | 120"),
            ("native", "86 121 | 121"),
        ] {
            assert_eq!(resolve(Some(list), &[86, 130]).unwrap(), expected, "{list}");
        }
    }

    #[test]
    fn bad_requests_name_their_cause() {
        for (list, expected) in [
            ("ampere", "`ampere` is not a GPU architecture"),
            ("86a", "`86a` is not"),
            ("8", "`8` is not"),
            ("8.60", "`8.60` is not"),
            (" ", "empty"),
            ("60", "cannot compile for architecture 60"),
            ("native", "needs a GPU"),
        ] {
            let message = resolve(Some(list), &[]).unwrap_err().message;
            assert!(message.contains(expected), "{list}: {message}");
        }
    }

    #[test]
    fn an_architecture_that_the_toolkit_lacks_gets_a_remedy_that_exists() {
        for (list, remedy) in [
            ("37", "121, since CUDA 12 and later have nothing for GPUs before Maxwell"),
            ("50", "121, or choose an older toolkit, as in `cuda = \"12.9\"`"),
            ("101", "121, or choose another toolkit with the `cuda` key"),
        ] {
            let hint = resolve(Some(list), &[]).unwrap_err().hint.unwrap();
            assert!(hint.starts_with("use one of 75, 80") && hint.ends_with(remedy), "{hint}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn whatever_parses_prints_as_itself(text in "(sm_|compute_)?[0-9.+é]{0,5}[af]?") {
            if let Ok(arch) = text.parse::<Arch>() {
                prop_assert_eq!(arch.to_string().parse::<Arch>().unwrap(), arch);
                prop_assert!(text.parse::<ArchRequest>().unwrap().named().eq([arch]));
            }
        }
    }
}
