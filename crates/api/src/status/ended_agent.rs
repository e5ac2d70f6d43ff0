//! What counts as a pod's report once an agent of that pod has ended.
//!
//! Kubernetes never restarts an agent, so its last report stays, and nothing in it expires. If the agent owed nothing,
//! that report is ignored. If it owed an undo, a report that says so stands in for it.

use configurator_util::text::head;

use crate::{
    agent::{Agent, AgentState},
    report::{GenericState, Report, ServiceReport, ServiceState},
};

/// The reason of each service and Generic on a pod whose agent has died before an undo.
pub const AGENT_DIED: &str = "AgentDied";
/// The one service of a dead agent that left no report.
pub(super) const UNKNOWN_SERVICE: &str = "(unknown)";

/// The remedy must survive where a message is cut short.
const MAX_CAUSE_BYTES: usize = 200;
const REMEDY: &str =
    "run `configurator unset` to undo them, or `configurator attach` to start another agent";

/// The last of a pod's agents that has run and ended, and what has come after it.
#[derive(Clone, Debug, PartialEq)]
pub struct EndedAgent {
    agent: Agent,
    /// A live agent, or else the last that has tried to start since.
    successor: Option<Agent>,
    /// The number of the pod's newest agent, whatever its state.
    newest: u32,
    /// How many agents have been added since the first that died with this debt.
    pub successors_tried: usize,
}

/// What becomes of the last report of a pod whose agent has ended.
#[derive(Debug, PartialEq)]
pub enum ReportFate {
    /// A later agent has written it.
    Kept,
    /// The agent owed nothing.
    Ignored,
    /// The agent owed an undo, and this report says so.
    Replaced(Report),
}

impl EndedAgent {
    /// `agents` are oldest first. `None` if none of them has run and ended.
    pub fn among(agents: &[Agent]) -> Option<Self> {
        let agent = agents.iter().rfind(|agent| agent.state.has_run())?;
        let newest = agents.last()?;
        let live = agents.iter().rfind(|agent| agent.state.is_live());
        let later = Some(newest).filter(|newest| newest.number > agent.number);

        let settled = agents
            .iter()
            .rposition(|agent| agent.state.has_run() && !agent.state.owes_undo());
        let since_settled = agents.iter().skip(settled.map_or(0, |index| index + 1));
        let since_death = since_settled.skip_while(|agent| !agent.state.owes_undo());
        Some(Self {
            agent: agent.clone(),
            successor: live.or(later).cloned(),
            newest: newest.number,
            successors_tried: since_death.skip(1).count(),
        })
    }

    pub fn owes_undo(&self) -> bool {
        self.agent.state.owes_undo()
    }

    /// Whether it owes an undo, and nothing is on its way to do that. The kubelet keeps trying to pull an image.
    pub fn needs_successor(&self) -> bool {
        let is_awaited = self.successor.as_ref().is_some_and(|successor| {
            successor.state.is_live() || matches!(successor.state, AgentState::CannotPull { .. })
        });
        self.owes_undo() && !is_awaited
    }

    pub fn fate_of(&self, last: Option<&Report>) -> ReportFate {
        if last.is_some_and(|report| self.is_superseded_by(report)) {
            return ReportFate::Kept;
        }
        match self.stand_in(last) {
            Some(stand_in) => ReportFate::Replaced(stand_in),
            None => ReportFate::Ignored,
        }
    }

    /// Whether a later agent has written this report.
    fn is_superseded_by(&self, report: &Report) -> bool {
        let live = self.live_successor().map(|successor| successor.number);
        match report.agent {
            // An agent can report before the kubelet has listed it.
            Some(author) => author > self.newest || live == Some(author),
            // An older CRD drops the number.
            None => live.is_some(),
        }
    }

    /// What stands in for the agent's `last` report. `None` if it owed nothing.
    fn stand_in(&self, last: Option<&Report>) -> Option<Report> {
        let message = self.describe_debt()?;
        let (service_state, generic_state) = match self.live_successor() {
            Some(_) => (ServiceState::Waiting, GenericState::Waiting),
            None => (ServiceState::Failed, GenericState::Failed),
        };

        let mut report = last.cloned().unwrap_or_default();
        report.agent = Some(self.agent.number);
        if report.services.is_empty() {
            report
                .services
                .push(ServiceReport::stand_in(UNKNOWN_SERVICE));
        }
        for service in &mut report.services {
            service.state = service_state;
            service.reason = Some(AGENT_DIED.to_owned());
            service.message.clone_from(&message);
            // Nothing is there to take a request.
            service.features.clear();
        }
        for entry in &mut report.generics {
            if entry.state != GenericState::Expired {
                entry.state = generic_state;
                entry.reason = Some(AGENT_DIED.to_owned());
                entry.message.clone_from(&message);
            }
        }
        Some(report)
    }

    fn live_successor(&self) -> Option<&Agent> {
        let successor = self.successor.as_ref();
        successor.filter(|successor| successor.state.is_live())
    }

    fn describe_debt(&self) -> Option<String> {
        let AgentState::Died {
            owes: true,
            message: cause,
            ..
        } = &self.agent.state
        else {
            return None;
        };
        let name = self.agent.name();
        let cause = head(cause, MAX_CAUSE_BYTES);
        let outlook = match &self.successor {
            None => REMEDY.to_owned(),
            Some(successor) => match why_not_started(successor) {
                None => format!("{} is taking over", successor.name()),
                Some(why) => {
                    let why = head(why, MAX_CAUSE_BYTES);
                    format!("{REMEDY}; {} could not start: {why}", successor.name())
                }
            },
        };
        Some(format!(
            "its agent {name} died ({cause}), so its changes may still be in effect and will not expire; {outlook}"
        ))
    }
}

impl Report {
    /// In what stands in for a dead agent's report, all services say the same. This is one of them.
    pub fn service_of_dead_agent(&self) -> Option<&ServiceReport> {
        let first = self.services.first();
        first.filter(|service| service.has_dead_agent())
    }
}

impl ServiceReport {
    pub fn has_dead_agent(&self) -> bool {
        self.reason.as_deref() == Some(AGENT_DIED)
    }
}

/// `None` for an agent that has started, or is about to.
pub fn why_not_started(agent: &Agent) -> Option<&str> {
    match &agent.state {
        AgentState::CannotPull { message }
        | AgentState::CannotStart { message }
        | AgentState::Refused { message, .. } => Some(message),
        AgentState::Starting | AgentState::Running | AgentState::Left | AgentState::Died { .. } => {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::{Generic, Labels, status::ReportingPod};

    fn state(word: &str) -> AgentState {
        let message = word.to_owned();
        match word {
            "starting" => AgentState::Starting,
            "running" => AgentState::Running,
            "left" => AgentState::Left,
            "unpulled" => AgentState::CannotPull { message },
            "unstarted" => AgentState::CannotStart { message },
            _ => AgentState::Died {
                owes: word == "owing",
                message,
                at: None,
            },
        }
    }

    /// Of a pod with one agent for each word.
    fn ended(words: &str) -> Option<EndedAgent> {
        let states = words.split(' ').map(state);
        let agents = (1..)
            .zip(states)
            .map(|(number, state)| Agent { number, state });
        EndedAgent::among(&agents.collect::<Vec<_>>())
    }

    #[test]
    fn a_debt_stands_until_a_later_agent_ends_owing_nothing() {
        assert_eq!(ended("unpulled running"), None);
        let table = [
            ("left", (false, false, 0)),
            ("idle", (false, false, 0)),
            ("owing", (true, true, 0)),
            ("unstarted owing", (true, true, 0)),
            ("owing starting", (true, false, 1)),
            ("owing unpulled", (true, false, 1)),
            ("owing unstarted", (true, true, 1)),
            ("owing unstarted owing", (true, true, 2)),
            ("owing idle", (false, false, 0)),
            ("owing owing left owing", (true, true, 0)),
        ];
        for (agents, expected) in table {
            let ended = ended(agents).unwrap();
            let found = (
                ended.owes_undo(),
                ended.needs_successor(),
                ended.successors_tried,
            );
            assert_eq!(found, expected, "{agents}");
        }
    }

    #[test]
    fn only_the_report_of_a_live_agent_counts() {
        let table = [
            ("owing", Some(1), false),
            ("owing", Some(2), true),
            ("owing running", Some(1), false),
            ("owing starting", Some(2), true),
            ("owing unstarted", Some(2), false),
            ("running left", Some(1), true),
            ("left", None, false),
            ("left running", None, true),
        ];
        for (agents, agent, expected) in table {
            let report = Report {
                agent,
                ..Report::default()
            };
            let ended = ended(agents).unwrap();
            assert_eq!(
                ended.is_superseded_by(&report),
                expected,
                "{agents} {agent:?}"
            );
        }
    }

    #[test]
    fn whatever_a_dead_agent_may_have_applied_has_failed() {
        let generic = json!({
            "metadata": {"name": "g", "uid": "u", "generation": 2, "creationTimestamp": "2027-01-05T09:00:00Z"},
            "spec": {"service": "web"},
        });
        let generic = Generic::from_json(&generic.to_string()).unwrap();
        let report = |service: &str, entry: Option<(i64, &str)>| {
            let entry = entry.map(|(generation, state)| {
                json!({"name": "g", "uid": "u", "generation": generation, "state": state})
            });
            let services = json!([{"name": service, "state": "Ready"}]);
            let report = json!({"services": services, "generics": Vec::from_iter(entry)});
            Some(from_value::<Report>(report).unwrap())
        };
        let failed = Some((GenericState::Failed, Some(AGENT_DIED)));
        let waiting = Some((GenericState::Waiting, Some(AGENT_DIED)));
        let expired = Some((GenericState::Expired, None));
        let table = [
            ("owing", report("web", Some((2, "Applied"))), failed),
            ("owing", report("web", Some((2, "Overridden"))), failed),
            ("owing", report("web", Some((1, "Expired"))), failed),
            ("owing", report("web", None), failed),
            ("owing", None, failed),
            (
                "owing running",
                report("web", Some((2, "Applied"))),
                waiting,
            ),
            ("owing", report("web", Some((2, "Expired"))), expired),
            ("owing", report("other", None), None),
        ];
        for (agents, last, expected) in table {
            let stand_in = ended(agents).unwrap().stand_in(last.as_ref());
            let pod = ReportingPod {
                name: "a",
                labels: &Labels::new(),
                report: stand_in.as_ref(),
            };
            let found = pod
                .result(&generic)
                .map(|result| (result.state, result.reason));
            assert_eq!(found, expected, "{agents} {last:?}");
        }
    }
}
