//! The architecture of a GPU, from its name as people write it.

use crate::arch::{Arch, CARDS};
use crate::{Error, Result};

/// Cards and generations that [`CARDS`] does not name one by one.
#[rustfmt::skip]
const WORDS: [(&str, u16); 17] = [
    ("ada", 89), ("l40s", 89), ("l20", 89), ("gh200", 90), ("h800", 90), ("h20", 90),
    ("gb200", 100), ("b100", 100), ("gb300", 103), ("gb10", 121), ("a800", 80), ("a10g", 86),
    ("a16", 86), ("a2", 86), ("orin", 87), ("thor", 110), ("spark", 121),
];

/// Reads `RTX 5090`, `Tesla P100-PCIE-16GB`, `8.6` or `sm_86`.
pub fn architecture(written: &str) -> Result<Arch> {
    let lower = written.to_ascii_lowercase();
    let number = written.parse().ok().map(|arch: Arch| arch.number).or_else(|| by_name(&lower));
    number.map(Arch::plain).ok_or_else(|| {
        Error::new(format!("`{written}` is not a GPU that cudapack knows by name")).hint(
            "give its compute capability, such as `8.6`, which \
             `nvidia-smi --query-gpu=compute_cap --format=csv` prints",
        )
    })
}

fn by_name(name: &str) -> Option<u16> {
    let spaced = name.replace("rtx", "rtx ").replace("gtx", "gtx ");
    let words: Vec<_> = spaced.split([' ', '-', '_']).filter(|word| !word.is_empty()).collect();
    let phrase = format!(" {} ", words.join(" "));
    let listed = CARDS.iter().flat_map(|(arch, cards)| cards.split(", ").map(|c| (c, arch.number)));
    let mut known = WORDS.into_iter().chain(listed);
    let named = known.find(|(card, _)| phrase.contains(&format!(" {} ", card.to_lowercase())));
    named.map(|(_, number)| number).or_else(|| {
        let at = words.iter().position(|word| ["rtx", "gtx"].contains(word))?;
        let model = words.get(at + 1)?.trim_end_matches("ti");
        Some(match (words[at], model.parse::<u16>()) {
            ("rtx", _) if model == "pro" => 120,
            ("rtx", _) if model.strip_prefix('a').is_some_and(|n| n.parse::<u16>().is_ok()) => 86,
            // Quadro RTX 4000 to 8000.
            ("rtx", Ok(number)) if number % 1000 == 0 => 75,
            ("gtx", Ok(950..=980)) => 52,
            ("gtx", Ok(1050..=1080)) => 61,
            ("gtx", Ok(1630..=1660)) | ("rtx", Ok(2060..=2080)) => 75,
            ("rtx", Ok(3050..=3090)) => 86,
            ("rtx", Ok(4050..=4090)) => 89,
            ("rtx", Ok(5050..=5090)) => 120,
            _ => return None,
        })
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn cards_are_known_as_people_name_them() {
        for (name, number) in [
            ("RTX 5090", 120),
            ("NVIDIA GeForce RTX4070Ti", 89),
            ("Quadro RTX 5000", 75),
            ("RTX 5000 Ada Generation", 89),
            ("RTX A5000", 86),
            ("RTX PRO 6000", 120),
            ("Tesla P100-PCIE-16GB", 60),
            ("a100", 80),
            ("A10", 86),
            ("gtx 1080 ti", 61),
            ("sm_90a", 90),
            ("8.6", 86),
        ] {
            assert_eq!(super::architecture(name).unwrap().number, number, "{name}");
        }
        for name in ["Radeon 7900", "RTX", "RTX 7090", ""] {
            assert!(super::architecture(name).is_err(), "{name}");
        }
    }
}
