//! How much memory further jobs could take.

use std::path::Path;

/// The machine's available memory, or what is left of the control group's limit if that is less.
pub(super) fn available() -> Option<u64> {
    let machine = field(Path::new("/proc/meminfo"), "MemAvailable:").map(|kib| kib << 10);
    [machine, control_group()].into_iter().flatten().min()
}

fn control_group() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let dir = Path::new("/sys/fs/cgroup").join(own);
    let limit = field(&dir.join("memory.max"), "")?;
    Some(limit.saturating_sub(field(&dir.join("memory.stat"), "anon ")?))
}

/// The number after `label`, on the first line that starts with it.
fn field(file: &Path, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}
