//! Says whose Generics a command is about to touch, and on a terminal asks whether it may.
//!
//! All of it goes to stderr, so that scripts find on stdout what they always have.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
};

use configurator_util::console::complain;

use crate::notice::Notice;

pub struct Consent {
    should_ask: bool,
    /// The subjects of the notices that have been shown.
    shown: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Proceed,
    /// The user agreed, but may have taken minutes. The command must read the cluster again, and review what it finds.
    LookAgain,
    Declined,
}

impl Consent {
    /// With any of the three streams redirected, there may be nobody to see the question or to answer it.
    pub fn new(assume_yes: bool) -> Self {
        let is_interactive =
            io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal();
        Self {
            should_ask: is_interactive && !assume_yes,
            shown: BTreeSet::new(),
        }
    }

    pub fn should_ask(&self) -> bool {
        self.should_ask
    }

    /// Shows the notices that are new, and asks if any of them needs consent.
    pub fn review(&mut self, notices: &[Notice]) -> io::Result<Verdict> {
        let mut needs_consent = false;
        for notice in notices {
            if self.shown.insert(notice.subject.clone()) {
                complain(&notice.text);
                needs_consent |= notice.needs_consent;
            }
        }
        if !needs_consent || !self.should_ask {
            return Ok(Verdict::Proceed);
        }
        if ask("Continue?")? {
            Ok(Verdict::LookAgain)
        } else {
            Ok(Verdict::Declined)
        }
    }
}

/// Anything but a yes is a no, such as the next line of a pasted runbook.
pub fn ask(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    // Ctrl-D leaves the cursor after the question.
    if !answer.ends_with('\n') {
        complain("");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
