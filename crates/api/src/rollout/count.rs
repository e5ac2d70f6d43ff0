//! A number of pods, written as `3` or as `10%`.

use std::str::FromStr;

use configurator_util::text::quoted;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum PodCount {
    #[strum(to_string = "{0}")]
    Pods(u32),
    /// At most 100.
    #[strum(to_string = "{0}%")]
    Percent(u8),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PodCountError {
    #[error("{} is not a number of pods; write one such as 3, or a share such as 10%", quoted(.0))]
    Invalid(String),
    #[error("{} is more than all pods; write at most 100%", quoted(.0))]
    OverAll(String),
    #[error("a step of {0} reaches no pod; write at least 1 or 1%")]
    EmptyStep(PodCount),
}

impl PodCount {
    /// How many it is of `total`. A share of a pod counts as one.
    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Self::Pods(pods) => total.min(pods as usize),
            Self::Percent(percent) => (total * usize::from(percent)).div_ceil(100),
        }
    }

    /// How many it is of `total`. A share of a pod counts as none.
    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Self::Pods(pods) => total.min(pods as usize),
            Self::Percent(percent) => total * usize::from(percent) / 100,
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Pods(0) | Self::Percent(0))
    }
}

impl FromStr for PodCount {
    type Err = PodCountError;

    fn from_str(text: &str) -> Result<Self, PodCountError> {
        let text = text.trim();
        let percent = text.strip_suffix('%');
        // Kubernetes holds the number in 32 bits, with a sign.
        let number = percent.unwrap_or(text).trim_end().parse::<i32>();
        match (number, percent) {
            (Ok(pods @ 0..), None) => Ok(Self::Pods(pods.unsigned_abs())),
            (Ok(percent @ 0..=100), Some(_)) => Ok(Self::Percent(percent as u8)),
            (Ok(101..), Some(_)) => Err(PodCountError::OverAll(text.to_owned())),
            _ => Err(PodCountError::Invalid(text.to_owned())),
        }
    }
}

impl TryFrom<IntOrString> for PodCount {
    type Error = PodCountError;

    fn try_from(value: IntOrString) -> Result<Self, PodCountError> {
        match value {
            IntOrString::Int(pods) => pods.to_string().parse(),
            IntOrString::String(text) => text.parse(),
        }
    }
}

impl From<PodCount> for IntOrString {
    fn from(count: PodCount) -> Self {
        match count {
            PodCount::Pods(pods) => Self::Int(pods.try_into().unwrap_or(i32::MAX)),
            PodCount::Percent(_) => Self::String(count.to_string()),
        }
    }
}
