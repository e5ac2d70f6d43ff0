//! The words of `set` that are not flags: a service, its parameters, and perhaps a workload or pods.
//!
//! clap tells such words apart only by their place, and these are told apart by their form.

use anyhow::{Result, bail};
use configurator_util::text::quoted;

use crate::targets::TargetWords;

const PARAMETER_FORM: &str =
    "write a parameter as NAME=VALUE, such as log_level=debug or trace=true";

#[derive(Debug, Default, PartialEq)]
pub struct Words {
    pub service: String,
    pub parameters: Vec<(String, String)>,
    pub target: TargetWords,
}

impl Words {
    pub fn parse(mut first: String, mut rest: Vec<String>) -> Result<Self> {
        // kubectl's own `set` takes the workload first.
        if let Some(second) = rest.first_mut()
            && first.contains('/')
            && !second.contains(['/', '='])
        {
            std::mem::swap(&mut first, second);
        }

        let mut words = Self {
            service: first,
            ..Self::default()
        };
        for word in &rest {
            words.add(word)?;
        }
        if words.parameters.is_empty() {
            bail!("there is nothing to set; {PARAMETER_FORM}");
        }
        Ok(words)
    }

    fn add(&mut self, word: &str) -> Result<()> {
        match (word.split_once('='), word.split_once('/')) {
            (Some((name, value)), _) if !name.is_empty() => {
                self.parameters.push((name.to_owned(), value.to_owned()));
            }
            (None, Some(_)) => {
                let hint = format!("If {} is a parameter, write it as NAME=VALUE", quoted(word));
                self.target.add(word, &hint)?;
            }
            _ => bail!("{} is not a parameter; {PARAMETER_FORM}", quoted(word)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Words> {
        let mut words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Words::parse(words.remove(0), words)
    }

    #[test]
    fn the_workload_may_stand_anywhere() {
        let expected = Words {
            service: "haproxy".into(),
            parameters: vec![("drain.app/web-3".into(), "a/b=c".into())],
            target: TargetWords {
                workload: Some("deployment/lb".parse().unwrap()),
                pods: Vec::new(),
            },
        };
        for line in [
            "haproxy drain.app/web-3=a/b=c deploy/lb",
            "haproxy deploy/lb drain.app/web-3=a/b=c",
            "deploy/lb haproxy drain.app/web-3=a/b=c",
        ] {
            assert_eq!(parse(line).unwrap(), expected, "{line}");
        }
        assert_eq!(parse("web a=1 Pod/x po/y").unwrap().target.pods, ["x", "y"]);
    }

    #[test]
    fn a_word_that_fits_nowhere_is_told_what_to_write() {
        let table = [
            ("web level", "NAME=VALUE"),
            ("web =debug", "NAME=VALUE"),
            ("web drain.app/web-3", "NAME=VALUE"),
            ("web deploy/web", "nothing to set"),
            ("web a=1 deploymnet/web", "did you mean `deployment`?"),
            ("web a=1 deploy/a sts/b", "two workloads"),
            ("web a=1 pod/..", "is not a name"),
        ];
        for (line, words) in table {
            let error = parse(line).unwrap_err().to_string();
            assert!(error.contains(words), "{line}: {error}");
        }
    }
}
