//! The words of `set` that are not flags: a service, its parameters, and perhaps a workload or pods.
//!
//! clap tells such words apart only by their place, and these are told apart by their form.

use configurator_ctl::{ParseWorkloadError, Workload, is_pod_kind};
use configurator_util::text::quoted;

use crate::common::{NameError, object_name};

const PARAMETER_FORM: &str =
    "write a parameter as NAME=VALUE, such as log_level=debug or trace=true";

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("{} is not a parameter; {PARAMETER_FORM}", quoted(.0))]
    NotAParameter(String),
    #[error("{cause}\nIf {} is a parameter, write it as NAME=VALUE", quoted(.word))]
    Workload {
        word: String,
        cause: ParseWorkloadError,
    },
    #[error(transparent)]
    PodName(#[from] NameError),
    #[error("there is nothing to set; {PARAMETER_FORM}")]
    NoParameters,
    #[error("{0} and {1} are two workloads; set them one at a time, or choose their pods with -l")]
    TwoWorkloads(Workload, Workload),
    #[error("--all cannot be used with a workload or a pod")]
    AllWithTarget,
    #[error("--steps cannot be used with a pod, since a rollout picks its own pods")]
    StepsWithPod,
    #[error(
        "no pods are chosen; add deployment/NAME, --selector, --pod or --all after set SERVICE NAME=VALUE"
    )]
    NoPods,
}

#[derive(Debug, Default, PartialEq)]
pub struct Words {
    pub service: String,
    pub parameters: Vec<(String, String)>,
    pub workload: Option<Workload>,
    pub pods: Vec<String>,
}

impl Words {
    pub fn parse(mut first: String, mut rest: Vec<String>) -> Result<Self, UsageError> {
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
            return Err(UsageError::NoParameters);
        }
        Ok(words)
    }

    fn add(&mut self, word: &str) -> Result<(), UsageError> {
        match (word.split_once('='), word.split_once('/')) {
            (Some((name, value)), _) if !name.is_empty() => {
                self.parameters.push((name.to_owned(), value.to_owned()));
            }
            (None, Some((kind, name))) if is_pod_kind(kind) => self.pods.push(object_name(name)?),
            (None, Some(_)) => self.add_workload(word)?,
            _ => return Err(UsageError::NotAParameter(word.to_owned())),
        }
        Ok(())
    }

    fn add_workload(&mut self, word: &str) -> Result<(), UsageError> {
        let workload = word.parse().map_err(|cause| UsageError::Workload {
            word: word.to_owned(),
            cause,
        })?;
        if let Some(earlier) = self.workload.take() {
            return Err(UsageError::TwoWorkloads(earlier, workload));
        }
        self.workload = Some(workload);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Words, UsageError> {
        let mut words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Words::parse(words.remove(0), words)
    }

    #[test]
    fn the_workload_may_stand_anywhere() {
        let expected = Words {
            service: "haproxy".into(),
            parameters: vec![("drain.app/web-3".into(), "a/b=c".into())],
            workload: Some("deployment/lb".parse().unwrap()),
            pods: Vec::new(),
        };
        for line in [
            "haproxy drain.app/web-3=a/b=c deploy/lb",
            "haproxy deploy/lb drain.app/web-3=a/b=c",
            "deploy/lb haproxy drain.app/web-3=a/b=c",
        ] {
            assert_eq!(parse(line).unwrap(), expected, "{line}");
        }
        assert_eq!(parse("web a=1 Pod/x po/y").unwrap().pods, ["x", "y"]);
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
