//! Decides when to ask Prometheus, and what its answers mean for a step.

use std::time::Duration;

use configurator_api::rollout::QueryResult;
use configurator_util::{text::abridged, time::after};
use jiff::Timestamp;

use super::fleet::Fleet;
use crate::rollout::model::{Answer, Query};

const INTERVAL: Duration = Duration::from_secs(5);
/// Older answers prove nothing. This leaves time for a round that is slow.
const MAX_AGE: Duration = Duration::from_secs(30);

/// The text of each of a rollout's queries.
#[derive(Clone, Debug, PartialEq)]
pub struct QueryRound {
    /// The name of the attempt's first Generic, which no other attempt has.
    pub attempt: String,
    pub asked_at: Timestamp,
    pub texts: Vec<String>,
}

/// The latest round that has been answered.
#[derive(Clone, Debug)]
pub struct Readings {
    pub round: QueryRound,
    pub answers: Vec<Answer>,
}

/// What the answers say, from the best to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed,
    NoData(String),
    NoAnswer(String),
    Breached(String),
}

/// A rollout's queries at one moment.
pub struct Queries<'a> {
    queries: &'a [Query],
    fleet: &'a Fleet<'a>,
    readings: Option<&'a Readings>,
}

impl<'a> Queries<'a> {
    /// Takes only answers to what was asked from `since` on.
    pub fn since(since: Timestamp, queries: &'a [Query], fleet: &'a Fleet<'a>) -> Self {
        let readings = fleet.inputs.readings.filter(|Readings { round, .. }| {
            let is_recent = fleet.inputs.now < after(round.asked_at, MAX_AGE);
            round.attempt == fleet.shards[0].name && round.asked_at >= since && is_recent
        });
        Self {
            queries,
            fleet,
            readings,
        }
    }

    /// `None` while there are no answers.
    pub fn verdict(&self) -> Option<Verdict> {
        if self.queries.is_empty() {
            return Some(Verdict::Passed);
        }
        self.answered()
            .map(|(query, answer)| judge(query, answer))
            .max()
    }

    pub fn results(&self) -> Vec<QueryResult> {
        let result = |(query, answer): (&Query, &Answer)| QueryResult {
            name: query.name.clone(),
            result: describe(query, answer),
        };
        self.answered().map(result).collect()
    }

    /// When the next round is due. `None` if there is nothing to ask, or nobody.
    pub fn due_at(&self) -> Option<Timestamp> {
        if self.queries.is_empty() || !self.fleet.inputs.has_prometheus {
            return None;
        }
        Some(match self.readings {
            Some(readings) => after(readings.round.asked_at, INTERVAL),
            None => self.fleet.inputs.now,
        })
    }

    pub fn round_if_due(&self, pods: &[&str]) -> Option<QueryRound> {
        let inputs = self.fleet.inputs;
        if self.due_at()? > inputs.now {
            return None;
        }
        let namespace = &inputs.rollout.key.namespace;
        let texts = self
            .queries
            .iter()
            .map(|query| query.render(namespace, pods));
        Some(QueryRound {
            attempt: self.fleet.shards[0].name.clone(),
            asked_at: inputs.now,
            texts: texts.collect(),
        })
    }

    fn answered(&self) -> impl Iterator<Item = (&'a Query, &'a Answer)> {
        let answers = self
            .readings
            .into_iter()
            .flat_map(|readings| &readings.answers);
        self.queries.iter().zip(answers)
    }
}

/// One series can fail a step. It takes all of them to pass it.
fn judge(query: &Query, answer: &Answer) -> Verdict {
    let name = &query.name;
    let values = match answer {
        Ok(values) => values,
        Err(error) => {
            let error = abridged(error);
            return Verdict::NoAnswer(format!("the query {name} has no answer: {error}"));
        }
    };
    if let Some(evidence) = query.worst(values).and_then(|value| query.breach(value)) {
        Verdict::Breached(evidence)
    } else if values.is_empty() {
        Verdict::NoData(format!("the query {name} has no data"))
    } else if let Some(gap) = Query::first_gap(values) {
        Verdict::NoData(format!(
            "the query {name} has no data for a series: it is {gap}"
        ))
    } else {
        Verdict::Passed
    }
}

fn describe(query: &Query, answer: &Answer) -> String {
    let values = match answer {
        Ok(values) => values,
        Err(error) => return abridged(error),
    };
    match query.worst(values) {
        Some(value) if query.breach(value).is_some() || Query::first_gap(values).is_none() => {
            value.to_string()
        }
        _ => "no data".to_owned(),
    }
}
