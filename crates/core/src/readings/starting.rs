//! Tells an app that is still starting from one that refuses us, by how an action has failed.
//!
//! A client such as psql exits with the same code in both cases, so only its words can tell. curl and wget are often
//! told to print none, and have exit codes for it.

use crate::{Delivery, Failure, Stage, Task, TaskError};

/// In lower case, as are the lists below. These are the words of PostgreSQL, of Redis and its forks, and of
/// `configurator jvm`.
const SAYS_IT_IS_STARTING: [&str; 6] = [
    "the database system is starting up",
    "the database system is not yet accepting connections",
    "the database system is in recovery mode",
    "the database system is shutting down",
    "is loading the dataset in memory",
    "the jvm is still starting",
];
/// The words of the C library, of MySQL's and MariaDB's clients, of curl, and our own.
const SAYS_NOBODY_ANSWERS: [&str; 8] = [
    "connection refused",
    "can't connect to local",
    "can't connect to server",
    "can't connect to mysql server",
    "failed to connect to",
    "returned error: 503",
    "was answered 503",
    GOT_NO_ANSWER,
];
const GOT_NO_ANSWER: &str = "got no answer from the app";
const CURL_CANNOT_CONNECT: i32 = 7;
const CURL_EMPTY_REPLY: i32 = 52;
const CURL_RECEIVE_ERROR: i32 = 56;
const WGET_NETWORK_FAILURE: i32 = 4;

/// Why a failure may pass by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NotUp {
    /// The app says so itself.
    Starting,
    /// Nothing answers, which is also how a wrong address looks.
    Silent,
}

impl NotUp {
    pub fn of(error: &TaskError) -> Option<Self> {
        let text = error.failure.to_string().to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        if says(&SAYS_IT_IS_STARTING) {
            return Some(Self::Starting);
        }
        let is_silent = match error.delivery {
            Delivery::Unreachable => true,
            Delivery::NotStarted => false,
            Delivery::Started => says(&SAYS_NOBODY_ANSWERS) || text.lines().any(lacks_socket),
        };
        is_silent.then_some(Self::Silent)
    }
}

/// What the exit code of a task's command means, if it is that nobody answers.
pub fn explain_exit_code(task: &Task, code: i32) -> Option<String> {
    let client = match code {
        CURL_CANNOT_CONNECT => "curl",
        // A `set` that loses its connection may have crashed the app, and must not be repeated without end.
        CURL_EMPTY_REPLY | CURL_RECEIVE_ERROR if task.is_reading() || task.is_get() => "curl",
        WGET_NETWORK_FAILURE => "wget",
        _ => return None,
    };
    task.action
        .mentions(client)
        .then(|| format!("{client} {GOT_NO_ANSWER}"))
}

/// A shell says the same of a program or a script that is missing, but not that it cannot connect.
fn lacks_socket(line: &str) -> bool {
    let mut phrases = ["connect to", "connect(", "connection to"].iter();
    line.contains("no such file or directory") && phrases.any(|phrase| line.contains(phrase))
}

/// The failure of a parameter's action. If the app is not up yet, the change waits as for a reload that did not arrive.
pub fn action_failure(error: TaskError) -> Failure {
    if NotUp::of(&error).is_none() {
        return error.failure;
    }
    Failure {
        stage: Stage::Delivery,
        ..error.failure
    }
}
