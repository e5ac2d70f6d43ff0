//! How an action can fail, and whether it had reached the app by then.

use std::io;

use configurator_cluster::net;
use configurator_core::Delivery;
use configurator_util::text::tail;

use crate::process::Output;

/// How much of a failed command's output is shown.
const MAX_LAST_WORDS_BYTES: usize = 4096;
const MAX_BRIEF_BYTES: usize = 300;

#[derive(Debug)]
pub struct ActionError {
    /// What went wrong, in words that never hold a Secret. It reads on from the action's label: "reload exited 1".
    pub summary: String,
    /// The rest of the message, which may hold a Secret. It may be empty.
    pub detail: String,
    /// The detail for a `get`, whose output is often a whole file and seldom says why it failed.
    pub brief_detail: String,
    /// The detail for a reading, where that must be less: what a program prints unasked is not for everyone to see.
    pub reading_detail: Option<String>,
    pub delivery: Delivery,
    pub exit_code: Option<i32>,
}

impl ActionError {
    pub fn new(delivery: Delivery, summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            detail: String::new(),
            brief_detail: String::new(),
            reading_detail: None,
            delivery,
            exit_code: None,
        }
    }

    pub fn with_detail(mut self, detail: impl ToString) -> Self {
        self.detail = detail.to_string();
        self.brief_detail = self.detail.clone();
        self
    }

    pub fn with_output(mut self, output: &Output) -> Self {
        self.detail = last_words(output, MAX_LAST_WORDS_BYTES);
        self.brief_detail = last_words(output, MAX_BRIEF_BYTES);
        self
    }

    /// The error of the whole action, of which this is that of a step.
    pub fn at_step(mut self, number: usize) -> Self {
        self.summary = format!("at step {number} {}", self.summary);
        if number > 1 {
            self.delivery = Delivery::Started;
        }
        self
    }
}

pub fn connect_delivery(error: &io::Error) -> Delivery {
    if net::is_unreachable(error) {
        Delivery::Unreachable
    } else {
        Delivery::NotStarted
    }
}

/// The end of stdout followed by the end of stderr, which is where a program says why it failed.
fn last_words(output: &Output, max_bytes: usize) -> String {
    let stdout = tail(output.stdout.trim(), max_bytes);
    let stderr = tail(output.stderr.trim(), max_bytes);
    let both = format!("{stdout}\n{stderr}");
    tail(both.trim(), max_bytes).to_owned()
}
