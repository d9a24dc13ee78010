//! Adds up the bytes that the installer's concurrent downloads have received.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use rattler::install::{Reporter, Transaction};
use rattler_conda_types::{PrefixRecord, RepoDataRecord};

use crate::hold::Hold;

/// Sends the running total, and `None` at the end. The installer has to own its reporter, while
/// ours is borrowed, hence the channel.
#[derive(Clone)]
pub struct Progress {
    received: Arc<Mutex<BTreeMap<usize, u64>>>,
    totals: Sender<Option<u64>>,
}

impl Progress {
    pub fn new() -> (Self, Receiver<Option<u64>>) {
        let (totals, updates) = channel();
        (Self { received: Arc::default(), totals }, updates)
    }

    pub fn finish(&self) {
        _ = self.totals.send(None);
    }
}

#[rustfmt::skip]
impl Reporter for Progress {
    fn on_download_progress(&self, index: usize, bytes: u64, _: Option<u64>) {
        let mut received = self.received.hold();
        let before = received.insert(index, bytes).unwrap_or_default();
        // Once a megabyte is often enough, above all for JSON output.
        if before >> 20 != bytes >> 20 {
            _ = self.totals.send(Some(received.values().sum()));
        }
    }

    fn on_populate_cache_start(&self, index: usize, _: &RepoDataRecord) -> usize { index }
    fn on_download_start(&self, index: usize) -> usize { index }
    fn on_validate_start(&self, index: usize) -> usize { index }
    fn on_link_start(&self, index: usize, _: &RepoDataRecord) -> usize { index }
    fn on_unlink_start(&self, index: usize, _: &PrefixRecord) -> usize { index }
    fn on_post_link_start(&self, _: &str, _: &str) -> usize { 0 }
    fn on_pre_unlink_start(&self, _: &str, _: &str) -> usize { 0 }
    fn on_transaction_start(&self, _: &Transaction<PrefixRecord, RepoDataRecord>) {}
    fn on_transaction_operation_start(&self, _: usize) {}
    fn on_transaction_operation_complete(&self, _: usize) {}
    fn on_transaction_complete(&self) {}
    fn on_validate_complete(&self, _: usize) {}
    fn on_download_completed(&self, _: usize) {}
    fn on_populate_cache_complete(&self, _: usize) {}
    fn on_unlink_complete(&self, _: usize) {}
    fn on_link_complete(&self, _: usize) {}
    fn on_post_link_complete(&self, _: usize, _: bool) {}
    fn on_pre_unlink_complete(&self, _: usize, _: bool) {}
}
