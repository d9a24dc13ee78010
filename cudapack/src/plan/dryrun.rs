//! Reads what `nvcc --dryrun` prints: settings, then shell lines, which become argument lists.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Why a plan cannot be run stage by stage.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotUnderstood(pub String);

#[derive(Debug, Default)]
pub(super) struct DryRun {
    pub settings: BTreeMap<String, String>,
    /// None is empty.
    pub commands: Vec<Vec<String>>,
    pub warnings: Vec<String>,
}

impl DryRun {
    pub fn parse(text: &str) -> Result<Self, NotUnderstood> {
        let mut plan = Self::default();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let Some(line) = line.strip_prefix("#$ ") else {
                plan.warnings.push(line.to_owned());
                continue;
            };
            match line.split_once('=').filter(|(name, _)| is_variable(name)) {
                Some((name, value)) => drop(plan.settings.insert(name.into(), value.into())),
                None => plan.commands.push(plan.words(line).ok_or_else(|| unknown(line))?),
            }
        }
        Ok(plan)
    }

    /// Splits a line as the shell would, unless it uses more of the shell than quotes and a
    /// variable at the start of the program's path.
    fn words(&self, line: &str) -> Option<Vec<String>> {
        let mut words = shlex::split(line).filter(|words| !words.is_empty())?;
        let is_operator = |word: &String| {
            let word = word.trim_start_matches(|c: char| c.is_ascii_digit());
            word.starts_with(['>', '<', '|', '&', ';', '`', '$'])
        };
        if words[1..].iter().any(is_operator) {
            return None;
        }
        if let Some(path) = words[0].strip_prefix('$') {
            let (variable, rest) = path.split_once('/')?;
            words[0] = format!("{}/{rest}", self.settings.get(variable)?);
        }
        Some(words)
    }
}

pub(super) fn unknown(line: &str) -> NotUnderstood {
    let start: String = line.chars().take(100).collect();
    let more = if start.len() < line.len() { "..." } else { "" };
    NotUnderstood(format!("its plan has an unfamiliar step: {start}{more}"))
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn settings_commands_and_warnings_are_told_apart() {
        let text = "nvcc warning : old\n#$ CICC_PATH=/a b\n#$ \"$CICC_PATH/cicc\" -D \"A=\\\"x y\\\"\" \"/c d\"/e\n";
        let plan = DryRun::parse(text).unwrap();
        assert_eq!(plan.commands, [["/a b/cicc", "-D", "A=\"x y\"", "/c d/e"]]);
        assert_eq!(plan.warnings, ["nvcc warning : old"]);
    }

    #[test]
    fn a_line_that_needs_a_shell_is_never_passed_over() {
        for line in
            ["tool a > b", "tool a 2>/dev/null", "a && b", "$UNSET/tool", "tool \"open", "tool $X"]
        {
            assert!(DryRun::parse(&format!("#$ {line}")).is_err(), "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn quoted_words_come_back_whole(args in prop::collection::vec("-[ -~]{0,12}", 0..6)) {
            let line = shlex::try_join(args.iter().map(String::as_str)).unwrap();
            let plan = DryRun::parse(&format!("#$ tool {line}")).unwrap();
            prop_assert_eq!(&plan.commands[0][1..], args);
        }
    }
}
