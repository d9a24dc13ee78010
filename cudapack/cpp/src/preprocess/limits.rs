//! Past these, a source is left to the real preprocessor. A few lines of macros or includes can ask
//! for any amount of time and memory.

use super::{Result, Unsure};

/// GCC's own limit.
pub const DEEPEST_INCLUDE: usize = 199;
/// Macro calls in the arguments of others, and brackets in a condition. Each level takes stack.
pub const DEEPEST_NESTING: usize = 256;
/// Expansions that have begun and not ended.
pub const MOST_CONTEXTS: usize = 1024;
/// The tokens in one expansion or operand, and the bytes in a token that is made of others.
pub const LONGEST_LIST: usize = 1 << 21;
/// For one pass: the tokens in all expansions and directives, and the bytes of all tokens made.
pub const MOST_WORK: usize = 1 << 25;
/// Finding and entering a header takes about as long as this many tokens.
pub const INCLUDE_WORK: usize = 32;
/// How often the compiler's answers may lead to further questions.
pub const MOST_ROUNDS: usize = 32;

#[inline(always)]
pub fn at_most(limit: usize, amount: usize) -> Result<()> {
    if amount <= limit { Ok(()) } else { Err(Unsure("a very large or deep expansion")) }
}
