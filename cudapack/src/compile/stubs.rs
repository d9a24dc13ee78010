//! Adjusts the host code that nvcc's tools generate, so that it compiles sooner.

use crate::plan::names;
use crate::{Error, Result};

/// Keeps each kernel's launch stub out of its callers. Inlined, it is optimised three times or more,
/// which takes a third of the host compile and saves a launch one call.
pub(super) fn out_of_line(stubs: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(stubs.len());
    for line in stubs.split_inclusive(|byte| *byte == b'\n') {
        if line.starts_with(b"extern void __device_stub__") {
            text.extend_from_slice(b"__attribute__((noinline)) ");
        }
        text.extend_from_slice(line);
    }
    text
}

/// Makes the C text that fatbinary writes for an empty fat binary take its bytes from a file.
pub(super) fn including_fatbin(wrapper: &[u8]) -> Result<String> {
    let wrapper = String::from_utf8_lossy(wrapper);
    let mut data = wrapper.lines().filter(|line| line.starts_with("\".quad "));
    let (Some(data), None) = (data.next(), data.next()) else {
        return Err(Error::new("this toolkit's fatbinary writes an unfamiliar wrapper")
            .hint("choose another toolkit with the `cuda` key"));
    };
    let include = format!(r#"".incbin \"{}\"\n.balign 8\n""#, names::FATBIN);
    Ok(wrapper.replace(data, &include).replace("fatbinData[2]", "fatbinData[]"))
}
