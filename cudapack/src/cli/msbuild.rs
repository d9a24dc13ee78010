//! Errors and warnings in MSBuild's canonical form, `FILE(LINE,COLUMN): error CODE: text`.
//!
//! MSBuild takes each line by itself, so a message's details join its first line. Quoted source is
//! left out: a `puts("error: …")` under a warning would fail the build.

use std::path::Path;

use crate::Error;

/// The origin of a message that is about no file.
const TOOL: &str = "cudapack";

pub fn error(error: &Error) -> String {
    let causes = error.causes.iter().map(|cause| format!(": {cause}"));
    own("error", &(error.message.clone() + &causes.collect::<String>()), error.hint.as_deref())
}

pub fn warning(message: &str, hint: Option<&str>) -> String {
    own("warning", message, hint)
}

/// One of cudapack's own messages. Those about a manifest begin with `FILE:LINE: `.
fn own(severity: &str, message: &str, hint: Option<&str>) -> String {
    let located = message.split_once(": ").and_then(|(place, text)| Some((position(place)?, text)));
    let (origin, text) = located.unwrap_or((TOOL.into(), message));
    let text = hint.map_or(text.into(), |hint| format!("{text}; hint: {hint}"));
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    format!("{origin}: {severity} CUDAPACK: {}\n", lines.join(" "))
}

/// What a compiler or the linker printed.
pub fn diagnostic(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in without_quoted_source(text) {
        let is_detail = line.starts_with(char::is_whitespace) || line.contains(": note");
        match lines.last_mut() {
            Some(last) if is_detail => *last += &format!("; {}", line.trim()),
            _ => lines.push(
                heading(line).or_else(|| link_error(line)).unwrap_or_else(|| line.to_owned()),
            ),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// GCC quotes behind a margin, as in ` 12 | code`. nvcc and Clang put a caret under the line.
fn without_quoted_source(text: &str) -> Vec<&str> {
    let in_margin = |c: char| c.is_ascii_digit() || " +".contains(c);
    let mut kept = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if line.trim_matches([' ', '\t', '~']) == "^" {
            kept.pop();
        } else if !line.trim_start_matches(in_margin).starts_with('|') {
            kept.push(line);
        }
    }
    kept
}

/// Rewrites a line such as `a.cu(3): warning #177-D: text`, `a.cpp:3:5: fatal error: text` or
/// `nvlink error   : text`.
fn heading(line: &str) -> Option<String> {
    line.match_indices(':').find_map(|(colon, _)| {
        let (before, text) = (&line[..colon], line[colon + 1..].trim());
        let (place, label) = before.rsplit_once(": ").unwrap_or((TOOL, before));
        let (label, number) = label.split_once(" #").unwrap_or((label, ""));
        let severity = match label.split_whitespace().last()? {
            "error" | "fatal" => "error",
            "warning" => "warning",
            _ => return None,
        };
        Some(format!("{}: {severity} CUDA{}: {text}", origin(place), number.trim_end_matches("-D")))
    })
}

/// GNU ld does not call these errors: `a.cu:2:(.text+0x11): undefined reference to f`.
fn link_error(line: &str) -> Option<String> {
    let kinds = [": undefined reference to ", ": multiple definition of "];
    let colon = kinds.iter().find_map(|kind| line.find(kind))?;
    let place = line[..colon].rsplit(": ").next()?.split(":(").next()?;
    Some(format!("{}: error CUDA{}", origin(place), &line[colon..]))
}

/// A place that an editor can open, or else this tool's name.
fn origin(place: &str) -> String {
    let file = || Path::new(place).is_file().then(|| absolute(place));
    position(place).or_else(file).unwrap_or_else(|| TOOL.into())
}

/// `FILE(LINE)`, `FILE:LINE` or `FILE:LINE:COLUMN`, as MSBuild writes it.
fn position(place: &str) -> Option<String> {
    fn numbered(text: &str, separator: char) -> Option<(&str, u32)> {
        let (rest, number) = text.rsplit_once(separator)?;
        Some((rest, number.parse().ok()?))
    }
    let in_brackets = place.strip_suffix(')').and_then(|place| numbered(place, '('));
    let (rest, last) = in_brackets.or_else(|| numbered(place, ':'))?;
    Some(match numbered(rest, ':') {
        Some((file, line)) => format!("{}({line},{last})", absolute(file)),
        None => format!("{}({last})", absolute(rest)),
    })
}

/// Editors disagree about where a relative path starts.
fn absolute(file: &str) -> String {
    std::path::absolute(file).map_or(file.into(), |path| path.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_messages_take_the_canonical_form() {
        for (printed, canonical) in [
            (
                "/a (1)/k.cu(3): warning #177-D: unused\n  int i; puts(\"error: x\");\n      ^\n      detected during f",
                "/a (1)/k.cu(3): warning CUDA177: unused; detected during f\n",
            ),
            (
                "/k.cpp: In function 'f':\n/k.cpp:3:5: error: no 'x'\n    3 |   x;\n      |   ^\n/k.h:1:2: note: see y",
                "/k.cpp: In function 'f':\n/k.cpp(3,5): error CUDA: no 'x'; /k.h:1:2: note: see y\n",
            ),
            ("/k.cu:1:10: fatal error: a.h: absent", "/k.cu(1,10): error CUDA: a.h: absent\n"),
            (
                "/k.cu:2:(.text+0x11): undefined reference to `u()'",
                "/k.cu(2): error CUDA: undefined reference to `u()'\n",
            ),
            ("nvlink fatal   : no room", "cudapack: error CUDA: no room\n"),
            ("ptxas info    : 8 registers", "ptxas info    : 8 registers\n"),
        ] {
            assert_eq!(diagnostic(printed), canonical);
        }
    }

    #[test]
    fn an_error_is_one_line_that_points_into_the_manifest() {
        let failure = Error::new("/p/cudapack.toml:4: bad key").because("a\n  b").hint("mend it");
        assert_eq!(
            error(&failure),
            "/p/cudapack.toml(4): error CUDAPACK: bad key: a b; hint: mend it\n"
        );
    }
}
