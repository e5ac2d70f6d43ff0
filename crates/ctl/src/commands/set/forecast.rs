//! What a Generic would change on each pod, and which others it would win or lose against. It ranks as a sidecar does.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use configurator_api::{
    Generic, ParameterSchema,
    report::{GenericState, ServiceReport},
    status::{Candidate, ReportingPod},
};
use configurator_cluster::index::Roster;
use jiff::Timestamp;

use crate::notice::{Act, Notice, Viewpoint};

/// What becomes of one parameter on one pod. A value is `None` if nothing sets it and it has no default.
pub struct Effect<'a> {
    pub pod: &'a str,
    pub service: &'a ServiceReport,
    pub parameter: &'a str,
    pub from: Option<String>,
    pub to: Option<String>,
    pub outcome: Outcome<'a>,
    /// The Generic that would have the parameter but for the new one, even if with the same value.
    pub overridden: Option<&'a Generic>,
}

#[derive(Clone, Copy)]
pub enum Outcome<'a> {
    Sets,
    Overrides(&'a Generic),
    LosesTo(&'a Generic),
    /// The Generic that is replaced set it, and the new one does not.
    Drops,
}

pub struct Forecast<'a> {
    /// The Generic as it would be written.
    next: &'a Generic,
    /// The Generic of that name, as it is.
    previous: Option<&'a Generic>,
    others: Vec<&'a Generic>,
    now: Timestamp,
}

/// A Generic's bid for one parameter on one pod.
struct Claim<'a> {
    generic: &'a Generic,
    /// As the sidecar spells it, so that `True` equals `true`.
    value: String,
}

impl Claim<'_> {
    fn rank(&self) -> (i64, Timestamp, &str) {
        self.generic.rank()
    }
}

impl<'a> Forecast<'a> {
    pub fn new(next: &'a Generic, existing: &[&'a Generic], now: Timestamp) -> Self {
        let (namesakes, others): (Vec<_>, Vec<_>) = existing
            .iter()
            .filter(|generic| generic.service == next.service)
            .partition(|generic| generic.name == next.name);
        Self {
            next,
            previous: namesakes.first().copied(),
            others,
            now,
        }
    }

    /// By parameter, then by pod.
    pub fn effects(&self, pods: &[ReportingPod<'a>]) -> Vec<Effect<'a>> {
        let versions = [self.next].into_iter().chain(self.previous);
        let parameters: BTreeSet<&str> = versions
            .flat_map(|generic| generic.parameters.iter().flatten())
            .map(|(name, _value)| name.as_str())
            .collect();

        let others_by_pod = self.others_by_pod(pods);
        let mut effects = Vec::new();
        for parameter in parameters {
            for &pod in pods {
                let others = others_by_pod.get(pod.name).map_or(&[][..], Vec::as_slice);
                effects.extend(self.effect(pod, parameter, others));
            }
        }
        effects
    }

    /// The other Generics that may reach each pod.
    fn others_by_pod(&self, pods: &[ReportingPod<'a>]) -> HashMap<&'a str, Vec<&'a Generic>> {
        let roster = Roster::new(pods.iter().copied().map(Candidate::from).collect());
        let mut others_by_pod = HashMap::<_, Vec<_>>::new();
        for &other in &self.others {
            for pod in roster.pods_near(other) {
                others_by_pod.entry(pod.name).or_default().push(other);
            }
        }
        others_by_pod
    }

    fn effect(
        &self,
        pod: ReportingPod<'a>,
        parameter: &'a str,
        others: &[&'a Generic],
    ) -> Option<Effect<'a>> {
        let service = pod.service(self.next.service.as_ref().ok()?)?;
        let schema = service.find_schema(parameter)?;
        let in_effect = service.in_effect.iter().find(|set| set.name == parameter);
        let claim_of = |generic| self.claim(generic, pod, parameter, schema);

        let new = claim_of(self.next);
        let old = self.previous.and_then(claim_of);
        let is_in_effect =
            |generic: &Generic| in_effect.is_some_and(|set| set.generic == generic.name);
        let rival = others
            .iter()
            .filter(|generic| is_in_effect(generic) || !has_failed_on(pod, generic))
            .filter_map(|generic| claim_of(generic))
            .max_by(|left, right| left.rank().cmp(&right.rank()));
        if new.is_none() && old.is_none() {
            return None;
        }

        let outcome = outcome(old.as_ref(), new.as_ref(), rival.as_ref());
        let is_beaten = |rival: &&Claim| new.as_ref().is_some_and(|new| new.rank() > rival.rank());
        let overridden = rival.as_ref().filter(is_beaten).map(|rival| rival.generic);
        let claims = new.into_iter().chain(rival);
        let winner = claims.max_by(|left, right| left.rank().cmp(&right.rank()));
        let default = || schema.default.as_ref().map(ToString::to_string);
        let original = || service.readings.as_ref()?.get(parameter)?.original.clone();
        Some(Effect {
            pod: pod.name,
            service,
            parameter,
            from: in_effect.map(|set| set.value.clone()).or_else(default),
            to: winner
                .map(|claim| claim.value)
                .or_else(original)
                .or_else(default),
            outcome,
            overridden,
        })
    }

    fn claim(
        &self,
        generic: &'a Generic,
        pod: ReportingPod,
        parameter: &str,
        schema: &ParameterSchema,
    ) -> Option<Claim<'a>> {
        let selector = generic.selector.as_ref().ok()?;
        if generic.has_expired(self.now) || !selector.matches(pod.name, pod.labels) {
            return None;
        }
        let mut parameters = generic.parameters.iter().flatten();
        let (_name, value) = parameters.find(|(name, _value)| name == parameter)?;
        let value = schema.domain.accept(value).ok()?.to_string();
        Some(Claim { generic, value })
    }
}

/// A Generic that a pod has refused or rolled back takes no part there.
fn has_failed_on(pod: ReportingPod, generic: &Generic) -> bool {
    let state = pod.generic(&generic.uid).map(|entry| entry.state);
    matches!(state, Some(GenericState::Rejected | GenericState::Failed))
}

fn outcome<'a>(old: Option<&Claim>, new: Option<&Claim>, rival: Option<&Claim<'a>>) -> Outcome<'a> {
    let Some(new) = new else {
        return Outcome::Drops;
    };
    let Some(rival) = rival.filter(|rival| rival.value != new.value) else {
        return Outcome::Sets;
    };
    if rival.rank() > new.rank() {
        return Outcome::LosesTo(rival.generic);
    }
    let was_overridden =
        old.is_some_and(|old| old.rank() > rival.rank() && old.value != rival.value);
    if was_overridden {
        Outcome::Sets
    } else {
        Outcome::Overrides(rival.generic)
    }
}

/// The Generics that the new one takes a parameter over from, each once, and `None` if it sets one that no other has.
pub fn overridden_generics(effects: &[Effect]) -> Vec<Option<Generic>> {
    let mut by_name = BTreeMap::new();
    for effect in effects {
        if !matches!(effect.outcome, Outcome::Drops) {
            by_name.insert(
                effect.overridden.map(|other| &other.name),
                effect.overridden,
            );
        }
    }
    by_name
        .into_values()
        .map(Option::<&Generic>::cloned)
        .collect()
}

/// A notice for each Generic that would be overridden, and for each that would win.
pub fn rival_notices(effects: &[Effect], viewpoint: &Viewpoint) -> Vec<Notice> {
    let mut by_rival = BTreeMap::new();
    for effect in effects {
        let (act, rival) = match effect.outcome {
            Outcome::Overrides(rival) => (Act::Overrides, rival),
            Outcome::LosesTo(rival) => (Act::LosesTo, rival),
            Outcome::Sets | Outcome::Drops => continue,
        };
        let (_rival, parameters, pods) = by_rival
            .entry((act, &rival.name))
            .or_insert_with(|| (rival, BTreeSet::new(), BTreeSet::new()));
        parameters.insert(effect.parameter);
        pods.insert(effect.pod);
    }

    let mut notices = Vec::new();
    for ((act, _name), (rival, parameters, pods)) in by_rival {
        let parameters = Vec::from_iter(parameters);
        let pods = Vec::from_iter(pods);
        notices.push(viewpoint.notice(act, "Generic", rival, &parameters, &pods));
    }
    notices
}

#[cfg(test)]
mod tests {
    use configurator_api::{Author, Labels, Scalar, generic::PodSelector, report::Report};
    use serde_json::{from_value, json};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Sets `workers` on every pod.
    fn generic(name: &str, created: i64, workers: &str) -> Generic {
        Generic {
            name: name.to_owned(),
            uid: name.to_owned(),
            generation: 1,
            created: at(created),
            service: Ok("web".to_owned()),
            selector: Ok(PodSelector::default()),
            expiry: Ok(None),
            priority: Ok(0),
            parameters: Ok([("workers".to_owned(), Scalar::Text(workers.to_owned()))].into()),
            author: Author::default(),
            reapply: None,
            notes: Default::default(),
        }
    }

    /// On a pod that has rejected the Generic named `rejected`.
    fn foretell(next: &Generic, existing: &[&Generic]) -> String {
        let parameters = json!([{"name": "workers", "type": "integer", "default": 2}]);
        let report: Report = from_value(json!({
            "services": [{"name": "web", "state": "Ready", "parameters": parameters}],
            "generics": [{"name": "rejected", "uid": "rejected", "generation": 1, "state": "Rejected"}],
        }))
        .unwrap();
        let pod = ReportingPod {
            name: "web-0",
            labels: &Labels::new(),
            report: Some(&report),
        };
        let effects = Forecast::new(next, existing, at(100)).effects(&[pod]);
        let to = effects[0].to.as_deref().unwrap();
        match effects[0].outcome {
            Outcome::Sets => to.to_owned(),
            Outcome::Overrides(rival) => format!("{to}, overrides {}", rival.name),
            Outcome::LosesTo(rival) => format!("{to}, loses to {}", rival.name),
            Outcome::Drops => format!("{to}, dropped"),
        }
    }

    #[test]
    fn only_a_live_claim_to_another_value_is_a_rival() {
        let next = generic("next", 50, "8");
        let older = generic("older", 10, "4");
        let with = |change: fn(&mut Generic)| {
            let mut changed = older.clone();
            change(&mut changed);
            changed
        };
        let table = [
            (older.clone(), "8, overrides older"),
            (generic("newer", 60, "4"), "4, loses to newer"),
            (with(|it| it.priority = Ok(1)), "4, loses to older"),
            (generic("same", 10, "+8"), "8"),
            (generic("invalid", 60, "many"), "8"),
            (generic("rejected", 60, "4"), "8"),
            (with(|it| it.expiry = Ok(Some(at(99)))), "8"),
            (with(|it| it.service = Ok("db".to_owned())), "8"),
        ];
        for (other, expected) in table {
            assert_eq!(foretell(&next, &[&other]), expected, "{other:?}");
        }
    }

    #[test]
    fn an_update_overrides_only_what_it_did_not_before() {
        let older = generic("older", 10, "4");
        let next = generic("mine", 50, "8");
        assert_eq!(foretell(&next, &[&older, &generic("mine", 50, "6")]), "8");
        assert_eq!(
            foretell(&next, &[&older, &generic("mine", 50, "4")]),
            "8, overrides older"
        );
    }

    #[test]
    fn what_an_update_drops_goes_to_the_runner_up_or_the_default() {
        let previous = generic("mine", 50, "8");
        let next = Generic {
            parameters: Ok([].into()),
            ..previous.clone()
        };
        let older = generic("older", 10, "4");
        assert_eq!(foretell(&next, &[&previous]), "2, dropped");
        assert_eq!(foretell(&next, &[&previous, &older]), "4, dropped");
    }
}
