//! The command line of `get`.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::WorkloadKind;
use configurator_util::{text::quoted, time::parse_duration};

use crate::{
    cluster::ClusterOptions,
    output::format::Width,
    targets::{TargetFlags, TargetWords},
};

const AFTER_HELP: &str = "\
Examples:
  configurator get
  configurator get redis maxmemory deployment/cache
  configurator get envoy logger.http --pod edge-0 -o json

Without a workload, -l or --pod it shows every pod in the namespace.
The pods read their values anew. If you may not create Generics, you get their last readings, with their age.
A row that starts with ! differs from the other pods, or from what its Generic set.

Exit status:
  0  the values were printed, even if some are unknown or differ
  1  there is no such service, parameter or pod, or the cluster cannot be read
  2  the command line is wrong";

/// Show the values that the running programs have now
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator get [SERVICE [PARAMETER]...] [KIND/NAME|-l SELECTOR|--pod POD] [OPTIONS]")]
pub struct Args {
    /// A service, and then its parameters [default: all]. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "NAME")]
    words: Vec<String>,
    #[command(flatten)]
    pub target: TargetFlags,
    /// Print JSON, or a table in which nothing is shortened
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json", "wide"])]
    output: Option<String>,
    /// How long to wait for a pod that does not answer
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

/// The words that are not flags.
#[derive(Debug, Default, PartialEq)]
pub struct Words {
    pub service: Option<String>,
    pub parameters: Vec<String>,
    pub target: TargetWords,
}

impl Args {
    pub(super) fn parse_words(&self) -> Result<Words> {
        let words = Words::parse(&self.words)?;
        self.target.has_target(&words.target)?;
        Ok(words)
    }

    pub(super) fn wants_json(&self) -> bool {
        self.output.as_deref() == Some("json")
    }

    pub(super) fn width(&self) -> Width {
        match self.output {
            Some(_) => Width::Wide,
            None => Width::Normal,
        }
    }
}

impl Words {
    fn parse(given: &[String]) -> Result<Self> {
        let mut words = Self::default();
        for word in given {
            if names_target(word) {
                let hint = "Write the service first, and a workload as KIND/NAME";
                words.target.add(word, hint)?;
            } else if words.service.is_none() {
                words.service = Some(word.clone());
            } else if word.contains('=') && !word.contains('.') {
                bail!(
                    "{} has a value; `get` takes only names, and `set` changes a value",
                    quoted(word)
                );
            } else {
                words.parameters.push(word.clone());
            }
        }
        Ok(words)
    }
}

/// The member of a family may hold a slash too, but only after a dot, as in `drain.app/web-3`.
fn names_target(word: &str) -> bool {
    word.split_once('/')
        .is_some_and(|(kind, _name)| WorkloadKind::called(kind).is_some() || !kind.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Words> {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Words::parse(&words)
    }

    #[test]
    fn a_workload_is_told_from_a_member_with_a_slash() {
        for line in [
            "haproxy drain.app/web-3 deploy/lb",
            "deployment.apps/lb haproxy drain.app/web-3",
        ] {
            let words = parse(line).unwrap();
            assert_eq!(words.service.unwrap(), "haproxy");
            assert_eq!(words.parameters, ["drain.app/web-3"]);
            assert_eq!(words.target.workload.unwrap().to_string(), "deployment/lb");
        }
    }

    #[test]
    fn a_word_that_fits_nowhere_is_told_what_to_write() {
        let table = [
            ("web level=debug", "`set` changes a value"),
            ("web deploymnet/web", "did you mean `deployment`?"),
            ("deploy/a sts/b", "two workloads"),
        ];
        for (line, words) in table {
            let error = parse(line).unwrap_err().to_string();
            assert!(error.contains(words), "{line}: {error}");
        }
    }
}
