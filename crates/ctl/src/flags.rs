//! The flags that several commands which write share.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_util::time::{DurationError, parse_duration};

use crate::output::format::Width;

/// The flag of a command that waits for the pods.
#[derive(clap::Args)]
pub struct WaitFlags {
    /// How long to wait for the pods
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    pub timeout: Duration,
}

/// The flags of a command that may touch other people's Generics.
#[derive(clap::Args)]
pub struct ChangeFlags {
    /// Do not ask before changing or overriding someone else's Generic (it only asks on a terminal)
    #[arg(short, long)]
    pub yes: bool,
    /// Do not shorten values and lists of pods
    #[arg(short, long, value_name = "FORMAT", value_parser = ["wide"])]
    output: Option<String>,
}

impl ChangeFlags {
    pub fn width(&self) -> Width {
        match self.output {
            Some(_) => Width::Wide,
            None => Width::Normal,
        }
    }
}

/// Parses how long a change is to last: a Go duration, before which may stand a number of days.
pub fn lifetime(text: &str) -> Result<Duration> {
    let in_hours = match text.trim().split_once('d') {
        Some((days, rest)) => match days.parse::<f64>() {
            Ok(days) => format!("{}h{rest}", days * 24.0),
            Err(_) => text.to_owned(),
        },
        None => text.to_owned(),
    };
    match parse_duration(&in_hours) {
        Ok(lifetime) if lifetime >= Duration::from_secs(1) => Ok(lifetime),
        Ok(_) => bail!("it would expire at once; give 1s or more"),
        Err(DurationError::TooLong(_)) => bail!("it is over 100 years"),
        Err(DurationError::Invalid(_)) => {
            bail!("write a number with s, m, h or d, such as 30s, 1h30m or 2d")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifetime_may_have_days() {
        for (text, minutes) in [("15m", 15), ("1d", 1440), ("1d12h", 2160), ("0.5d", 720)] {
            assert_eq!(lifetime(text).unwrap().as_secs(), minutes * 60, "{text}");
        }
        for text in ["d", "0d", "-1d", "1d1d", "1h1d", "1day", "infd", "99999d"] {
            assert!(lifetime(text).is_err(), "{text}");
        }
    }
}
