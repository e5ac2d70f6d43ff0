//! Why a step of a change failed.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub stage: Stage,
    /// Holds nothing that a command printed or a template rendered, and so never a Secret.
    pub summary: String,
    pub detail: String,
    /// Whether a template ran into a limit, which is its own fault whatever input set it off.
    pub is_template_limit: bool,
}

/// Where a change failed. The stage chooses the retry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Render,
    Write,
    /// A parameter's own action.
    Action,
    Check,
    /// A reload or an action did not reach the app, which may simply not be listening yet.
    Delivery,
    Reload,
    Verify,
}

impl Stage {
    /// Whether the app itself was given the change and refused it.
    pub fn is_refusal_by_app(self) -> bool {
        matches!(self, Self::Reload | Self::Verify)
    }

    /// Whether the app may have noticed a change that failed here.
    pub(crate) fn disturbs_app(self) -> bool {
        self == Self::Action || self.is_refusal_by_app()
    }
}

impl Failure {
    pub fn new(stage: Stage, summary: impl Into<String>) -> Self {
        Self {
            stage,
            summary: summary.into(),
            detail: String::new(),
            is_template_limit: false,
        }
    }

    pub fn with_detail(self, detail: impl ToString) -> Self {
        Self {
            detail: detail.to_string(),
            ..self
        }
    }

    /// Removes the part that may hold a Secret.
    pub fn withhold_detail(&mut self) {
        if !self.detail.is_empty() {
            self.detail =
                "details withheld, since the service has a Secret source (-v 4 logs them)"
                    .to_owned();
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        if !self.detail.is_empty() {
            write!(f, ": {}", self.detail)?;
        }
        Ok(())
    }
}
