//! Reads where a host compiler looks for headers, from what it prints under `-Wp,-v`.

/// Where a preprocessor looks for headers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SearchPath {
    pub dirs: Vec<String>,
    /// The folders before this one serve only names in quotes.
    pub first_angled: usize,
    /// Folders that it leaves out for now, since they do not exist or stand twice.
    pub ignored: Vec<String>,
}

impl SearchPath {
    /// Takes what `-Wp,-v` printed out of `log`.
    pub fn take(log: &mut String) -> Self {
        let mut search = Self::default();
        while let Some((report, rest)) = log.split_once("End of search list.\n") {
            let (mut kept, mut in_list) = (String::new(), false);
            search = Self::default();
            for line in report.lines() {
                if let Some((_, dir)) =
                    line.strip_prefix("ignoring ").and_then(|rest| rest.split_once('"'))
                {
                    search.ignored.extend(dir.strip_suffix('"').map(String::from));
                } else if line.ends_with("search starts here:") {
                    (in_list, search.first_angled) = (true, search.dirs.len());
                } else if in_list {
                    search.dirs.extend(line.strip_prefix(' ').map(String::from));
                } else if !line.starts_with("  as it is a") && !line.starts_with("clang -cc1") {
                    kept.extend([line, "\n"]);
                }
            }
            *log = kept + rest;
        }
        search
    }
}
