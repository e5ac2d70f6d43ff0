//! A namespace with one rollout, its pods, and a controller that keeps to the order that `decide` asks for.

use std::{collections::BTreeMap, time::Duration};

use configurator_api::{
    GenericObject, Key, Labels, Scalar,
    report::Report,
    rollout::{OwnedGeneric, Request, RolloutStatus},
};
use configurator_cluster::index::{DepartedPods, Fate, PodHealth};
use configurator_util::time::after;
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use crate::rollout::{
    decide::{Inputs, Plan, Readings, Write, decide},
    model::{Answer, CheckedRollout, Pod},
};

/// A pod's `check` refuses this number of workers.
pub const REFUSED: i64 = 13;
/// This one passes, and then crashes the app.
pub const CRASHING: i64 = 66;
/// With this one, the kubelet evicts the pod for its memory.
pub const EVICTING: i64 = 77;
/// A pod that runs takes this one well. One that starts with it never turns ready.
pub const BLOCKING: i64 = 88;
/// Small, so that a few pods need several Generics.
pub const NAMES_PER_GENERIC: usize = 2;

/// What the API server holds, or a cache of it.
#[derive(Clone)]
pub struct Objects {
    pub rollout: CheckedRollout,
    pub generics: BTreeMap<String, OwnedGeneric>,
    pub pods: BTreeMap<String, SimulatedPod>,
    /// Of the pods that are deleted, those that the controller has seen go.
    pub departed: DepartedPods,
}

#[derive(Clone)]
pub struct SimulatedPod {
    pub uid: String,
    pub labels: Labels,
    pub health: PodHealth,
    pub report: Report,
    pub values: BTreeMap<String, Scalar>,
    pub ailment: Option<Ailment>,
}

/// What keeps a pod unready.
#[derive(Clone, Copy, PartialEq)]
pub enum Ailment {
    /// Its app is not up yet, so commands fail.
    Starting,
    /// It rejects every value.
    Refusing,
    /// It recovers once it has another number of workers.
    ChokingOn(i64),
}

pub struct World {
    pub now: Timestamp,
    pub objects: Objects,
    pub spec: Value,
    /// What Prometheus says to every query. `None` if the controller has no Prometheus.
    pub answer: Option<Answer>,
    /// Pods whose sidecars do nothing.
    pub stuck: Vec<String>,
    pub readings: Option<Readings>,
    last_number: u64,
}

/// Sees each write just after it is made, with what was there before.
pub type Observer<'a> = &'a mut dyn FnMut(&Objects, &World);

impl Objects {
    pub fn pod<'a>(&'a self, name: &'a str) -> Option<Pod<'a>> {
        let pod = self.pods.get(name)?;
        Some(Pod {
            name,
            uid: &pod.uid,
            labels: &pod.labels,
            health: &pod.health,
            report: Some(&pod.report),
        })
    }
}

impl World {
    /// The pods `web-0` and so on, of which the odd ones are in the zone `b`. It is a Monday at 10:00 UTC.
    pub fn new(pods: usize, spec: Value) -> Self {
        let mut full_spec =
            json!({"selector": {"matchLabels": {}}, "service": "web", "steps": [{"pods": 1}]});
        merge(&mut full_spec, spec);
        let mut world = Self {
            now: "2027-01-04T10:00:00Z".parse().unwrap(),
            objects: Objects {
                rollout: read_rollout(&full_spec),
                generics: BTreeMap::new(),
                pods: BTreeMap::new(),
                departed: DepartedPods::default(),
            },
            spec: full_spec,
            answer: None,
            stuck: Vec::new(),
            readings: None,
            last_number: 1,
        };
        for number in 0..pods {
            world.create_pod(number);
        }
        world
    }

    pub fn status(&self) -> &RolloutStatus {
        &self.objects.rollout.status
    }

    /// It replaces a pod of the same name.
    pub fn create_pod(&mut self, number: usize) {
        let pod = SimulatedPod {
            uid: self.unique(),
            labels: [("zone".into(), ["a", "b"][number % 2].into())].into(),
            health: PodHealth::default(),
            report: Report::default(),
            values: BTreeMap::new(),
            ailment: None,
        };
        let name = format!("web-{number}");
        self.delete_pod(&name);
        self.objects.pods.insert(name.clone(), pod);
        self.run_sidecar(&name);
        if self.objects.pods[&name].has_workers(BLOCKING) {
            self.afflict(&name, Some(Ailment::ChokingOn(BLOCKING)));
        }
    }

    /// As a drain, a scale-down or a Deployment's own rollout does.
    pub fn delete_pod(&mut self, name: &str) {
        if let Some(pod) = self.objects.pods.remove(name) {
            self.objects.departed.record(&pod.uid, &pod.health);
        }
    }

    pub fn afflict(&mut self, name: &str, ailment: Option<Ailment>) {
        if let Some(pod) = self.objects.pods.get_mut(name) {
            pod.afflict(ailment);
            self.run_sidecar(name);
        }
    }

    /// A pod that has ended stays so.
    pub fn set_fate(&mut self, name: &str, fate: Fate) {
        if let Some(pod) = self.objects.pods.get_mut(name)
            && !pod.health.fate.has_ended()
        {
            pod.health.unready = (fate != Fate::Running).then(|| "unready".to_owned());
            pod.health.fate = fate;
        }
    }

    /// The new controller has only the status, and the objects that still exist.
    pub fn restart_controller(&mut self) {
        self.objects.departed = DepartedPods::default();
        self.readings = None;
    }

    /// Gives the rollout an expiry so many seconds from now.
    pub fn expire_in(&mut self, seconds: u64) {
        let expiry = after(self.now, Duration::from_secs(seconds));
        self.edit(json!({"expiresAt": expiry}));
    }

    pub fn pod(&mut self, name: &str) -> &mut PodHealth {
        &mut self.objects.pods.get_mut(name).unwrap().health
    }

    /// Replaces these fields of the spec.
    pub fn edit(&mut self, fields: Value) {
        let before = self.spec.clone();
        merge(&mut self.spec, fields);
        if self.spec == before {
            return;
        }
        let edited = read_rollout(&self.spec);
        let rollout = &mut self.objects.rollout;
        rollout.revision = edited.revision;
        rollout.strategy = edited.strategy;
        rollout.expiry = edited.expiry;
        rollout.spec_without_expiry = edited.spec_without_expiry;
        rollout.generation += 1;
        self.objects.rollout.resource_version = self.unique();
    }

    /// Edits the spec back to the stable revision, if there is one.
    pub fn revert(&mut self) {
        let name = self.status().stable_generic.as_ref();
        let Some(stable) = name.and_then(|name| self.objects.generics.get(name)) else {
            return;
        };
        let parameters = BTreeMap::from_iter(stable.parameters().to_vec());
        let priority = stable.generic.priority.clone().unwrap();
        self.edit(json!({"config": {"parameters": parameters}, "priority": priority}));
    }

    pub fn request(&mut self, request: Request) {
        let value = format!("{}/{}", self.status().revision.clone(), self.unique());
        let annotations = &mut self.objects.rollout.annotations;
        annotations.insert(request.annotation().to_owned(), value);
        self.objects.rollout.resource_version = self.unique();
    }

    pub fn pass(&mut self, seconds: u64) {
        self.now = after(self.now, Duration::from_secs(seconds));
    }

    /// Lets the controller and the sidecars do all that they can without time passing.
    pub fn settle(&mut self, observer: Observer) {
        for _ in 0..20 {
            let cache = self.objects.clone();
            let is_busy = self.reconcile(&cache, usize::MAX, observer);
            let mut has_reported = false;
            for name in cache.pods.keys() {
                has_reported |= self.run_sidecar(name);
            }
            if !is_busy && !has_reported {
                return;
            }
        }
        panic!("it does not come to rest: {:#?}", self.status());
    }

    /// One turn of a controller that dies after `writes` writes. Tells whether it had anything to do.
    pub fn reconcile(&mut self, cache: &Objects, writes: usize, observer: Observer) -> bool {
        let old = &cache.rollout;
        let mut plan = self.decide(cache, &cache.generics, &[]);
        if !plan.only_reports_progress(&old.status) {
            plan = self.decide(cache, &self.objects.generics, &[]);
        }
        let has_asked = plan.queries.is_some();
        if let (Some(round), Some(answer)) = (plan.queries, &self.answer) {
            let answers = vec![answer.clone(); round.texts.len()];
            self.readings = Some(Readings { round, answers });
        }
        if plan.writes.is_empty() && plan.status == old.status {
            return has_asked;
        }
        if writes == 0 || old.resource_version != self.objects.rollout.resource_version {
            return true;
        }
        if plan.status != old.status {
            let before = self.objects.clone();
            self.objects.rollout.status = from_value(json!(plan.status)).unwrap();
            self.objects.rollout.resource_version = self.unique();
            observer(&before, self);
        }
        for write in plan.writes.into_iter().take(writes - 1) {
            let before = self.objects.clone();
            self.write(write);
            observer(&before, self);
        }
        true
    }

    pub fn decide(
        &self,
        cache: &Objects,
        generics: &BTreeMap<String, OwnedGeneric>,
        other_rollouts: &[&CheckedRollout],
    ) -> Plan {
        let pods = cache.pods.keys().filter_map(|name| cache.pod(name));
        decide(Inputs {
            rollout: &cache.rollout,
            rollouts: &[other_rollouts, &[&cache.rollout]].concat(),
            generics: &generics.values().collect::<Vec<_>>(),
            pods: &pods.collect::<Vec<_>>(),
            departed_pods: &cache.departed,
            readings: self.readings.as_ref(),
            refusal: None,
            has_prometheus: self.answer.is_some(),
            names_per_generic: NAMES_PER_GENERIC,
            now: self.now,
        })
    }

    fn write(&mut self, write: Write) {
        match write {
            Write::Create(mut object) => {
                object.metadata.uid = Some(self.unique());
                assert!(self.store(*object).is_none());
            }
            Write::Update(object) => assert!(self.store(*object).is_some()),
            Write::Delete { name, uid } => {
                assert_eq!(
                    self.objects.generics.remove(&name).unwrap().generic.uid,
                    uid
                );
            }
        }
    }

    /// All Generics are made within the same second, so that their age never settles which wins.
    fn store(&mut self, object: GenericObject) -> Option<OwnedGeneric> {
        let mut json = json!(object);
        json["metadata"]["generation"] = json!(object.metadata.generation.unwrap_or(0) + 1);
        json["metadata"]["creationTimestamp"] = json!(Timestamp::UNIX_EPOCH);
        let generic = OwnedGeneric::from_json(&json.to_string()).unwrap();
        assert_eq!(generic.generic.error(), None);
        self.objects
            .generics
            .insert(generic.name().to_owned(), generic)
    }

    /// Applies the Generics to one pod, as a sidecar does. Tells whether its report has changed.
    pub fn run_sidecar(&mut self, name: &str) -> bool {
        let Some(pod) = self.objects.pods.get_mut(name) else {
            return false;
        };
        if self.stuck.iter().any(|stuck| stuck == name) || pod.health.fate.has_ended() {
            return false;
        }
        let mut generics: Vec<_> = self.objects.generics.values().collect();
        generics.retain(|owned| reaches(owned, name));
        generics.sort_by_key(|owned| (owned.generic.priority.clone(), owned.name()));

        let accepted = generics
            .iter()
            .filter(|owned| pod.refusal(owned, self.now).is_none());
        pod.values = accepted
            .flat_map(|owned| owned.parameters().to_vec())
            .collect();
        pod.suffer_values();

        let mut entries = Vec::new();
        for owned in generics {
            let mut parameters = owned.parameters().iter();
            let (state, message) = if let Some(refusal) = pod.refusal(owned, self.now) {
                refusal
            } else if parameters.all(|(name, value)| pod.values[name] == *value) {
                ("Applied", "")
            } else {
                ("Overridden", "workers is set by another")
            };
            let generic = &owned.generic;
            entries.push(json!({
                "name": generic.name, "uid": generic.uid, "generation": generic.generation,
                "state": state, "message": message,
            }));
        }
        let parameters = json!([
            {"name": "workers", "type": "integer"},
            {"name": "level", "type": "string", "default": "warn"},
        ]);
        let service = json!({"name": "web", "state": "Ready", "parameters": parameters});
        let report = from_value(json!({"services": [service], "generics": entries})).unwrap();
        std::mem::replace(&mut pod.report, report) != pod.report
    }

    /// The value on each pod, or `-`, such as `8 4 4`.
    pub fn values(&self, parameter: &str) -> String {
        let value = |pod: &SimulatedPod| {
            pod.values
                .get(parameter)
                .map_or("-".to_owned(), Scalar::to_string)
        };
        let values: Vec<_> = self.objects.pods.values().map(value).collect();
        values.join(" ")
    }

    fn unique(&mut self) -> String {
        self.last_number += 1;
        self.last_number.to_string()
    }
}

impl SimulatedPod {
    pub fn has_workers(&self, count: i64) -> bool {
        self.values.get("workers") == Some(&Scalar::Integer(count))
    }

    fn afflict(&mut self, ailment: Option<Ailment>) {
        self.ailment = ailment;
        self.health.unready = ailment.map(|_| "unready".to_owned());
    }

    /// The state and the message, if it does not take this Generic.
    fn refusal(
        &self,
        owned: &OwnedGeneric,
        now: Timestamp,
    ) -> Option<(&'static str, &'static str)> {
        let refused = ("workers".to_owned(), Scalar::Integer(REFUSED));
        match self.ailment {
            _ if owned.generic.has_expired(now) => Some(("Expired", "")),
            Some(Ailment::Starting) => Some(("Failed", "the database is starting up")),
            Some(Ailment::Refusing) => Some(("Rejected", "no such parameter")),
            _ if owned.parameters().contains(&refused) => Some(("Failed", "check exited 1")),
            _ => None,
        }
    }

    fn suffer_values(&mut self) {
        if self.has_workers(CRASHING) {
            self.health.restarts += 1;
        }
        if self.has_workers(EVICTING) {
            self.health.fate = out_of_memory();
        }
        if let Some(Ailment::ChokingOn(count)) = self.ailment
            && !self.has_workers(count)
        {
            self.afflict(None);
        }
    }
}

pub fn out_of_memory() -> Fate {
    Fate::Evicted("The node was low on resource: memory.".to_owned())
}

pub fn reaches(generic: &OwnedGeneric, pod: &str) -> bool {
    generic
        .pod_names()
        .is_none_or(|names| names.iter().any(|name| name == pod))
}

/// The `config` of a spec.
pub fn workers(count: i64) -> Value {
    json!({"parameters": {"workers": count}})
}

fn merge(spec: &mut Value, fields: Value) {
    for (key, value) in fields.as_object().unwrap() {
        spec[key] = value.clone();
    }
}

fn read_rollout(spec: &Value) -> CheckedRollout {
    let metadata = json!({
        "name": "tuning", "uid": "u", "generation": 1, "resourceVersion": "1",
        "creationTimestamp": "2027-01-01T00:00:00Z",
    });
    let json = json!({"metadata": metadata, "spec": spec}).to_string();
    CheckedRollout::from_json(&Key::from("shop/tuning".to_owned()), &json).unwrap()
}
