//! When each job ran, as a page that a person can read.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Result;

/// One job on one lane of the pool. Times are seconds from the start of the build.
#[derive(Debug, Clone, Serialize)]
pub struct Span {
    pub stage: &'static str,
    pub subject: String,
    pub why: String,
    pub lane: usize,
    pub start: f64,
    pub seconds: f64,
}

/// An HTML page with the jobs on a time axis, the totals for each stage, and the longest jobs.
pub fn render(title: &str, spans: &[Span]) -> Result<String> {
    let mut totals = BTreeMap::<&str, (usize, f64)>::new();
    for span in spans {
        let (count, seconds) = totals.entry(span.stage).or_default();
        (*count, *seconds) = (*count + 1, *seconds + span.seconds);
    }
    let stages: Vec<&str> = totals.keys().copied().collect();
    let end = spans.iter().map(|span| span.start + span.seconds).fold(0.001, f64::max);
    let lanes = spans.iter().map(|span| span.lane + 1).max().unwrap_or(0);
    let page = serde_json::json!({
        "title": title, "spans": spans, "totals": totals, "stages": stages, "end": end, "lanes": lanes,
    });
    let template = include_str!("../../templates/timings.html");
    let environment = minijinja::Environment::new();
    Ok(environment.render_named_str("timings.html", template, minijinja::value::Serde(page))?)
}
