//! What `set` was asked for, and the Generic that says so.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use configurator_api::{
    Author, Generic, GenericObject, Scalar,
    generic::PodSelector,
    object::{GenericConfig, GenericSpec},
};
use configurator_util::text::{head, quoted};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::Args;
use crate::subject::Words;

const MAX_NAME_PREFIX_BYTES: usize = 40;
const NAME_HASH_BYTES: usize = 3;
/// Kubernetes stores the time of an object's creation in whole seconds.
const CREATION_TIME_STEP: Duration = Duration::from_secs(1);

/// The change that the command line describes, in a form that does not depend on the order of its words.
pub struct SetRequest {
    pub service: String,
    /// Values stay text, which every type of parameter takes.
    pub parameters: BTreeMap<String, Scalar>,
    pub pods: PodSelector,
    pub priority: Option<i64>,
}

impl SetRequest {
    pub fn new(args: &Args, words: &Words, service: String, pods: PodSelector) -> Result<Self> {
        let mut parameters = BTreeMap::new();
        for (name, value) in &words.assignments {
            let earlier = parameters.insert(name.clone(), Scalar::Text(value.clone()));
            if earlier.is_some() {
                bail!("{} is given twice; keep one", quoted(name));
            }
        }
        Ok(Self {
            service,
            parameters,
            pods,
            priority: args.priority,
        })
    }

    /// The same parameters on the same pods get the same name, so that a second `set` updates the first.
    pub fn default_name(&self) -> String {
        let parameters: Vec<&str> = self.parameters.keys().map(String::as_str).collect();
        let selector = LabelSelector::from(&self.pods.selector);
        let identity = json!([self.service, parameters, selector, self.pods.pod_names]);
        let hash = digest(&SHA256, identity.to_string().as_bytes());
        let hash = hex::encode(&hash.as_ref()[..NAME_HASH_BYTES]);

        let prefix = format!("{} {}", self.service, parameters.join(" ")).to_ascii_lowercase();
        let mut words: Vec<&str> = head(&prefix, MAX_NAME_PREFIX_BYTES)
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        words.push(&hash);
        words.join("-")
    }

    pub fn to_object(&self, metadata: ObjectMeta, expiry: Option<Timestamp>) -> GenericObject {
        let spec = GenericSpec {
            service: self.service.clone(),
            config: GenericConfig {
                parameters: self.parameters.clone(),
            },
            pod_names: self.pods.pod_names.clone().map(Vec::from),
            priority: self.priority,
            ttl: None,
            expires_at: expiry,
        };
        GenericObject::new(metadata, LabelSelector::from(&self.pods.selector), spec)
    }

    /// The Generic as pods would read it. One that replaces another keeps its age, and a new one is the newest.
    pub fn to_generic(
        &self,
        name: &str,
        previous: Option<&Generic>,
        expiry: Option<Timestamp>,
    ) -> Generic {
        let (uid, generation, created) = match previous {
            Some(previous) => (previous.uid.clone(), previous.generation, previous.created),
            None => (String::new(), 1, Timestamp::MAX),
        };
        Generic {
            name: name.to_owned(),
            uid,
            generation,
            created,
            service: Ok(self.service.clone()),
            selector: Ok(self.pods.clone()),
            expiry: Ok(expiry),
            priority: Ok(self.priority.unwrap_or_default()),
            parameters: Ok(self.parameters.clone().into_iter().collect()),
            author: Author::default(),
            reapply: None,
            notes: Default::default(),
        }
    }

    /// A new Generic called `name` may have to wait for the next second, so as not to lose a tie with one of this second.
    /// It never waits longer, even if this machine's clock is behind the server's.
    pub fn delay_to_be_newest(
        &self,
        name: &str,
        existing: &[&Generic],
        now: Timestamp,
    ) -> Duration {
        let newest = self.to_generic(name, None, None);
        let wins_only_a_tie = |other: &Generic| {
            let tied = Generic {
                created: other.created,
                ..newest.clone()
            };
            let is_rival = other.service == newest.service
                && newest.parameter_names().any(|name| other.sets(name));
            is_rival && tied.rank() < other.rank() && other.rank() < newest.rank()
        };
        let mut delay = Duration::ZERO;
        for other in existing {
            if wins_only_a_tie(other) {
                let age = now
                    .duration_since(other.created)
                    .try_into()
                    .unwrap_or_default();
                delay = delay.max(CREATION_TIME_STEP.saturating_sub(age));
            }
        }
        delay
    }
}
