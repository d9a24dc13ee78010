//! Finds declarations and their comments in one file's tokens.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{Class, Comment, Token, lex};

/// What is being documented, which decides where it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    /// A comment after its name is about a parameter, so only one above counts.
    Function,
    Statement,
    Enumerator,
}

/// Words that end a parameter without naming it.
const TYPE_WORDS: &str = "void bool char short int long float double signed unsigned const volatile __restrict__ __restrict";

pub struct File<'a> {
    pub tokens: Vec<Token<'a>>,
    comments: Vec<Comment<'a>>,
    /// For each token, whether it is outside every directive, bracket, function and class.
    pub outermost: Vec<bool>,
    /// The words that follow `struct` or `class`.
    pub classes: FxHashSet<&'a str>,
    /// Where each outermost word stands before a `(`.
    calls: FxHashMap<&'a str, Vec<usize>>,
    /// Where each macro's `#define` starts.
    macros: FxHashMap<&'a str, usize>,
}

impl<'a> File<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (tokens, comments) = lex(text);
        let mut outermost = Vec::with_capacity(tokens.len());
        let mut calls: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let (mut depth, mut in_directive) = (0_usize, false);
        for (index, token) in tokens.iter().enumerate() {
            in_directive |= token.class == Class::Directive;
            outermost.push(depth == 0 && !in_directive);
            match token.text {
                _ if in_directive => in_directive = token.class != Class::DirectiveEnd,
                "{" if depth == 0 && opens_namespace(&tokens[..index]) => {}
                "(" | "{" => {
                    if depth == 0 && token.text == "(" && index > 0 {
                        calls.entry(tokens[index - 1].text).or_default().push(index - 1);
                    }
                    depth += 1;
                }
                ")" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        let defines = tokens
            .windows(3)
            .enumerate()
            .filter(|(_, three)| three[0].class == Class::Directive && three[1].text == "define");
        let macros = defines.map(|(at, three)| (three[2].text, at)).collect();
        let named = tokens.windows(2).filter(|pair| matches!(pair[0].text, "struct" | "class"));
        let classes = named.map(|pair| pair[1].text).collect();
        Self { tokens, comments, outermost, classes, calls, macros }
    }

    /// The declarations and definitions of a function.
    pub fn functions(&self, name: &str) -> &[usize] {
        self.calls.get(name).map_or(&[], Vec::as_slice)
    }

    /// The tokens after the `#` of each directive, with the index of that `#`.
    pub fn directives(&self) -> impl Iterator<Item = (usize, &[Token<'a>])> {
        let starts =
            self.tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Directive);
        starts.map(|(at, _)| (at, self.directive(at)))
    }

    fn directive(&self, at: usize) -> &[Token<'a>] {
        let rest = &self.tokens[at + 1..];
        &rest[..rest.iter().take_while(|token| token.class != Class::DirectiveEnd).count()]
    }

    /// What follows a macro's name in its definition.
    pub fn macro_body(&self, name: &str) -> Option<&[Token<'a>]> {
        self.directive(*self.macros.get(name)?).get(2..)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &'a str> {
        self.calls.keys().copied()
    }

    /// The token that names an item declared on `line`, or failing that the first token there.
    /// An enumerator is known only by the line of its enum.
    pub fn find(&self, line: u32, name: &str, item: Item) -> Option<usize> {
        let first = self.tokens.partition_point(|token| token.line < line);
        let within = |token: &&Token<'_>| {
            if item == Item::Enumerator { token.text != "}" } else { token.line == line }
        };
        let found =
            self.tokens[first..].iter().take_while(within).position(|token| token.text == name);
        let fallback =
            (item != Item::Enumerator && self.tokens.get(first)?.line == line).then_some(0);
        Some(first + found.or(fallback)?)
    }

    pub fn first_on_line(&self, at: usize) -> Token<'a> {
        self.tokens[self.tokens.partition_point(|token| token.line < self.tokens[at].line)]
    }

    /// Where the declaration that holds the token at `at` begins.
    pub fn start(&self, at: usize, item: Item) -> usize {
        let begins = |&index: &usize| {
            let (before, token) = (self.tokens[index - 1], self.tokens[index]);
            matches!(before.text, ";" | "{" | "}" | ":" | "")
                || (before.text == "," && item == Item::Enumerator)
                || token.line > before.line + 1
        };
        (1..=at).rev().find(begins).unwrap_or(0)
    }

    /// The comment directly above the declaration that holds the token at `at`, or else after it.
    pub fn doc(&self, at: usize, item: Item) -> Vec<String> {
        let start = self.start(at, item);
        let mut line = self.tokens[start].line;
        let end = self.comments.partition_point(|comment| comment.lines.start < line);
        let first_on_line = start == 0 || self.tokens[start - 1].line < line;
        let touches = |comment: &&Comment<'_>| {
            first_on_line
                && !comment.trailing
                && std::mem::replace(&mut line, comment.lines.start) == comment.lines.end
        };
        let above = &self.comments
            [end - self.comments[..end].iter().rev().take_while(touches).count()..end];
        let line = self.tokens[at].line;
        let after = self.comments[end..].iter().take_while(|comment| comment.lines.start <= line);
        match after.last() {
            Some(after)
                if above.is_empty() && after.lines.start == line && item != Item::Function =>
            {
                prose(std::slice::from_ref(after))
            }
            _ => prose(above),
        }
    }
}

/// Whether a brace after these tokens belongs to `namespace` or `extern "C"`.
fn opens_namespace(before: &[Token<'_>]) -> bool {
    let mut name =
        before.iter().rev().take_while(|token| token.class == Class::Word || token.text == "::");
    name.any(|token| token.text == "namespace")
        || matches!(before, [.., word, _] if word.text == "extern")
}

/// The names in the parameter list that `tokens` starts with. An unnamed parameter's is empty.
pub fn parameter_names<'a>(tokens: &[Token<'a>]) -> Option<Vec<&'a str>> {
    let (mut names, mut words) = (Vec::new(), Vec::new());
    let (mut depth, mut in_default) = (0, false);
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            "," | ")" if depth == 1 => {
                let named = words.len() > 1
                    && !words
                        .last()
                        .is_some_and(|last| TYPE_WORDS.split(' ').any(|word| word == *last));
                if !words.is_empty() && words != ["void"] {
                    names.push(words.pop().filter(|_| named).unwrap_or_default());
                }
                if token.text == ")" {
                    return Some(names);
                }
                (words, in_default) = (Vec::new(), false);
            }
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            "<" if !in_default => depth += 1,
            ">" | ">>" if !in_default => depth -= token.text.len() as i32,
            "=" => in_default = true,
            ";" if !in_default => return None,
            "const" | "struct" | "class" | "enum" => {}
            word if token.class == Class::Word && !in_default => {
                let before = index.checked_sub(1).map(|index| tokens[index].text);
                // The second is the name in `float (*rows)[3]` and `void (*done)(int)`.
                let declares = depth == 1
                    || (index > 1
                        && tokens[index - 2].text == "("
                        && matches!(before, Some("*" | "&")));
                if declares && before != Some("::") {
                    words.push(word);
                }
            }
            _ => {}
        }
    }
    None
}

/// The words of comments, without their delimiters and rules.
fn prose(comments: &[Comment<'_>]) -> Vec<String> {
    // C# ends a line, and so a comment, at the last three.
    let lines = comments
        .iter()
        .flat_map(|comment| comment.text.split(['\n', '\u{85}', '\u{2028}', '\u{2029}']));
    let clean = |line: &str| {
        let line = line
            .trim()
            .trim_end_matches("*/")
            .trim_start_matches(['/', '*', '!'])
            .trim_start_matches('<')
            .trim();
        let line = line.trim_start_matches("@brief ").trim_start_matches("\\brief ");
        // rustc refuses the characters that reorder text.
        let hidden = |c: char| {
            c.is_control()
                || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        };
        if line.contains(char::is_alphanumeric) { line.replace(hidden, " ") } else { String::new() }
    };
    let text = lines.map(clean).collect::<Vec<_>>().join("\n");
    text.trim().lines().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_named_past_templates_defaults_and_declarators() {
        let (tokens, _) = lex(
            "(const a::V<int, W<2>>* __restrict__ v, unsigned int, float (*rows)[3], a::B, int n = f(1, 2) > 1)",
        );
        assert_eq!(parameter_names(&tokens).unwrap(), ["v", "", "rows", "", "n"]);
        assert_eq!(parameter_names(&lex("(void)").0).unwrap(), [""; 0]);
    }

    #[test]
    fn a_comment_belongs_to_what_it_touches() {
        let file = File::parse(
            "// Licence\n\n/**\n * @brief Adds.\n * Twice.\n */\ntemplate <class T>\nT add(T a, // first\n T b);\n\
             // A pair.\nstruct P { int a;\n  int b; ///< Second.\n  int c;\n};",
        );
        let doc = |line, name, item| file.doc(file.find(line, name, item).unwrap(), item);
        assert_eq!(doc(8, "add", Item::Function), ["Adds.", "Twice."]);
        assert_eq!(doc(11, "P", Item::Statement), ["A pair."]);
        assert_eq!(doc(11, "a", Item::Statement), [""; 0]);
        assert_eq!(doc(12, "b", Item::Statement), ["Second."]);
        assert_eq!(doc(13, "c", Item::Statement), [""; 0]);
    }
}
