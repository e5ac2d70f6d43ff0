//! What a check concludes. The names are those of `-o json`.

use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
pub struct Finding {
    pub check: Check,
    pub level: Level,
    pub message: String,
    #[serde(flatten)]
    pub remedy: Option<Remedy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Crds,
    Roles,
    Controller,
    Sidecar,
    Config,
    Account,
    Rights,
    Processes,
    Uid,
    Mounts,
    Admission,
    Pods,
    Readings,
    Agents,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// The check could not be made, most often for want of a right.
    Unknown,
    /// It works, but not in full.
    Warning,
    Problem,
}

/// A line for a shell.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    Fix(String),
    /// Where no command can mend it, the one that shows more.
    See(String),
}

impl Check {
    pub fn ok(self, message: impl Into<String>) -> Finding {
        self.finding(Level::Ok, message.into(), None)
    }

    pub fn unknown(self, reason: impl Into<String>) -> Finding {
        self.finding(Level::Unknown, reason.into(), None)
    }

    pub fn warning(self, message: impl Into<String>, remedy: Remedy) -> Finding {
        self.finding(Level::Warning, message.into(), Some(remedy))
    }

    pub fn problem(self, message: impl Into<String>, remedy: Remedy) -> Finding {
        self.finding(Level::Problem, message.into(), Some(remedy))
    }

    /// The faults, or else a finding that there are none.
    pub fn faults_or_ok(self, faults: Vec<Finding>, message: impl Into<String>) -> Vec<Finding> {
        if faults.is_empty() {
            vec![self.ok(message)]
        } else {
            faults
        }
    }

    fn finding(self, level: Level, message: String, remedy: Option<Remedy>) -> Finding {
        Finding {
            check: self,
            level,
            message,
            remedy,
        }
    }
}
