//! Which GPUs can run a set of targets, and the cards that an architecture stands for.

use serde::Serialize;

use super::{Arch, Suffix, Targets};

/// Compute capabilities, with the best-known cards of each.
pub const CARDS: [(Arch, &str); 16] = [
    (Arch::plain(35), "K40"),
    (Arch::plain(52), "GTX 900 series"),
    (Arch::plain(60), "P100"),
    (Arch::plain(61), "GTX 10 series, P4, P40"),
    (Arch::plain(70), "V100, Titan V"),
    (Arch::plain(75), "T4, GTX 16 and RTX 20 series"),
    (Arch::plain(80), "A100, A30"),
    (Arch::plain(86), "RTX 30 series, A10, A40"),
    (Arch::plain(87), "Jetson Orin"),
    (Arch::plain(89), "RTX 40 series, L4, L40"),
    (Arch::plain(90), "H100, H200"),
    (Arch::plain(100), "B200"),
    (Arch::plain(103), "B300"),
    (Arch::plain(110), "Jetson Thor"),
    (Arch::plain(120), "RTX 50 series"),
    (Arch::plain(121), "DGX Spark"),
];

/// How a GPU gets its code from a fat binary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Support {
    /// It loads this cubin.
    Cubin(Arch),
    /// The driver compiles this PTX, provided that it is as new as the toolkit.
    Jit(Arch),
    None,
}

impl Arch {
    /// The best-known cards with this compute capability.
    pub fn cards(self) -> Option<&'static str> {
        CARDS.iter().find(|(arch, _)| arch.number == self.number).map(|(_, cards)| *cards)
    }

    fn cubin_runs_on(self, gpu: Arch) -> bool {
        // Jetson GPUs are outside NVIDIA's promise that a cubin runs on later minor versions.
        let jetson = |arch: Arch| matches!(arch.number, 53 | 62 | 72 | 87 | 101 | 110);
        if self.suffix == Suffix::Specific || jetson(self) || jetson(gpu) {
            return self.number == gpu.number;
        }
        self.major() == gpu.major() && self.number <= gpu.number
    }

    fn ptx_runs_on(self, gpu: Arch) -> bool {
        match self.suffix {
            Suffix::None => self.number <= gpu.number,
            Suffix::Family | Suffix::Specific => self.cubin_runs_on(gpu),
        }
    }
}

impl Targets {
    /// How a GPU with this compute capability runs these targets.
    pub fn support(&self, gpu: Arch) -> Support {
        let cubin = self.cubins.iter().copied().filter(|arch| arch.cubin_runs_on(gpu)).max();
        let ptx = self.ptx.iter().copied().filter(|arch| arch.ptx_runs_on(gpu)).max();
        cubin.map(Support::Cubin).or(ptx.map(Support::Jit)).unwrap_or(Support::None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_takes_a_cubin_of_its_generation_or_older_ptx() {
        let arch = |text: &str| text.parse::<Arch>().unwrap();
        let targets = Targets::with_fallback(["80", "90a", "100f"].map(arch));
        for (gpu, expected) in [
            (75, Support::None),
            (86, Support::Cubin(arch("80"))),
            (87, Support::Jit(arch("80"))),
            (90, Support::Cubin(arch("90a"))),
            (103, Support::Cubin(arch("100f"))),
            (120, Support::Jit(arch("80"))),
        ] {
            assert_eq!(targets.support(Arch::plain(gpu)), expected, "{gpu}");
        }
    }
}
