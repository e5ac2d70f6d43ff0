//! `configurator jvm`, which the recipe of that name runs to read and set the levels of running JVMs' loggers.
//!
//! The work is done by an `agent` within the JVM, whose source is in `jvm-agent/`. It gets there by HotSpot's `attach`
//! mechanism, which starts with a signal. `safety` decides whether that signal may be sent.

mod agent;
mod attach;
mod error;
mod options;
mod perf_data;
mod process;
mod safety;

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};

use self::{agent::Agent, error::JvmError, process::Jvm};

/// A request must fit into one atomic write to a FIFO.
const MAX_LOGGER_BYTES: usize = 1024;
/// Until then, a process with no JVM in it may be a script that is about to start one.
const MAX_SCRIPT_TIME: Duration = Duration::from_secs(30);

pub enum Request {
    List,
    Effective {
        logger: String,
    },
    /// The level that an earlier `Set` has left.
    Override {
        logger: String,
    },
    Set {
        logger: String,
        level: String,
    },
    Unset {
        logger: String,
    },
}

pub struct Jvms {
    /// Each is a JVM, or has some among its descendants.
    pub pids: Vec<i32>,
    /// Leaves out those that lack this text in their command line.
    pub command: Option<String>,
    /// Whether to load the agent into a JVM that lacks it. If not, that JVM has nothing to tell.
    pub may_load_agent: bool,
}

impl Jvms {
    /// Gives what to print. It must be called within a tokio runtime.
    pub fn ask(&self, request: &Request) -> Result<String> {
        let words = request.words()?;
        let may_load = self.may_load_agent && !matches!(request, Request::Unset { .. });
        // A change begins with this request. If it fails here, it has nothing to roll back.
        if may_load && let Request::Override { logger } = request {
            let logger = logger.clone();
            self.ask(&Request::Effective { logger })?;
        }
        let jvms = process::find(&self.pids, self.command.as_deref());

        let mut answers = Vec::new();
        let mut bystander = None;
        let mut failure = None;
        // One that fails must not keep the others from an undo.
        for jvm in &jvms {
            match ask_as_its_user(jvm, &words, may_load) {
                Ok(fields) => answers.push(fields),
                Err(_) if !jvm.is_alive() => {}
                Err(error) if error.is_of_bystander() => bystander = Some((jvm, error)),
                Err(error) => failure = failure.or(Some((jvm, error))),
            }
        }

        if let Some((jvm, error)) = failure.or(bystander.filter(|_| answers.is_empty())) {
            let may_be_script = matches!(error, JvmError::NotAJvm) && jvm.age() < MAX_SCRIPT_TIME;
            if may_be_script {
                bail!("{}, or else {error}", error::STILL_STARTING);
            }
            return Err(anyhow!(error.describe(jvm.pid(), jvms.len() > 1)));
        }
        if answers.is_empty() && may_load {
            let why = match &self.command {
                Some(text) => format!("none has `{text}` in its command line"),
                None => "the last one has exited".to_owned(),
            };
            bail!("{}: {why}", error::STILL_STARTING);
        }
        Ok(request.output(&answers))
    }
}

/// Only its own user can reach a JVM. Each gets a thread, since a thread that has changed its user cannot go back.
fn ask_as_its_user(jvm: &Jvm, words: &[&str], may_load: bool) -> Result<Vec<String>, JvmError> {
    let ask = || {
        let agent = match jvm.become_its_user() {
            Ok(()) => Agent::find(jvm)?,
            // A JVM that we have never reached must not hold up an undo in the others.
            Err(_) if !may_load && !Agent::has_thread_in(jvm) => None,
            Err(error) => return Err(error),
        };
        match agent {
            Some(agent) => agent.ask(words, jvm.age()),
            None if may_load => Agent::load(jvm)?.ask(words, jvm.age()),
            None => Ok(Vec::new()),
        }
    };
    let joined = thread::scope(|scope| scope.spawn(ask).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Request {
    /// The agent's verb and its arguments.
    fn words(&self) -> Result<Vec<&str>> {
        let words = match self {
            Self::List => vec!["list"],
            Self::Effective { logger } => vec!["effective", logger],
            Self::Override { logger } => vec!["override", logger],
            Self::Set { logger, level } => vec!["set", logger, level],
            Self::Unset { logger } => vec!["unset", logger],
        };
        for word in &words {
            if word.is_empty() || word.len() > MAX_LOGGER_BYTES || word.contains(char::is_control) {
                bail!(
                    "a logger's name must have 1 to {MAX_LOGGER_BYTES} bytes, and no control character"
                );
            }
        }
        Ok(words)
    }

    /// Takes the fields of each JVM's reply.
    fn output(&self, answers: &[Vec<String>]) -> String {
        let fields = answers.iter().flatten().map(String::as_str);
        match self {
            Self::List => listing(answers),
            Self::Effective { .. } => one_word(&fields.collect()),
            Self::Override { .. } => fields.min().unwrap_or_default().to_owned(),
            Self::Set { .. } | Self::Unset { .. } => String::new(),
        }
    }
}

/// In the format of a config's `settings.list`.
fn listing(answers: &[Vec<String>]) -> String {
    let mut loggers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for fields in answers {
        for [logger, level] in fields.as_chunks().0 {
            loggers.entry(logger).or_default().insert(level);
        }
    }
    let lines = loggers
        .iter()
        .map(|(logger, levels)| format!("logger.{logger}\tvalue={}", one_word(levels)));
    Vec::from_iter(lines).join("\n")
}

/// JVMs, or the frameworks in one, may differ.
fn one_word(levels: &BTreeSet<&str>) -> String {
    let all = Vec::from_iter(levels.iter().copied()).join(",");
    if levels.len() > 1 {
        format!("mixed({all})")
    } else {
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_that_differ_between_jvms_are_all_shown() {
        let fields = |text: &str| Vec::from_iter(text.split(' ').map(str::to_owned));
        let answers = [fields("ROOT INFO shop WARN"), fields("ROOT INFO shop OFF")];

        assert_eq!(
            Request::List.output(&answers),
            "logger.ROOT\tvalue=INFO\nlogger.shop\tvalue=mixed(OFF,WARN)"
        );
    }

    #[test]
    fn a_name_cannot_add_a_field_or_a_request() {
        for logger in ["a\tDEBUG", "a\n1\t1\tlist", "", &"a".repeat(5000)] {
            let logger = logger.to_owned();
            assert!(Request::Unset { logger }.words().is_err());
        }
    }
}
