//! The inputs of the model: what the cluster and the config file hold.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use configurator_api::{Generic, Item, Key, Scalar, generic::PodSelector};
use configurator_config as config;
use configurator_config::{Pod, Role, Service};
use configurator_core::{Inputs, Mode, SourceCache, SourceObjects};
use configurator_util::time::Now;
use jiff::Timestamp;
use serde_json::{Value, json};

/// `SETTING` is the key that a template reads of the source `settings`.
///
/// - `level: traced` passes `check` only with `sink: true`, and `crt` only with the same `key`.
/// - `zone: true` renders only while the pod has the label `zone`.
/// - `flag` is set in a file of the app's own, which a reload reads.
/// - `pool` is a key in a file of the app's own.
/// - `drain` and `size` live in the process. A reload wipes `drain`.
const CONFIG: &str = "
service: app
process: {name: app}
files:
- {path: level, template: '{{ parameters.level }}'}
- {path: sink, template: '{{ parameters.sink }}'}
- {path: zone, template: '{{ pod.labels.zone if parameters.zone else \"none\" }}'}
- {path: crt, template: '{{ sources.crt.data.v }}'}
- {path: key, template: '{{ sources.key.data.v }}'}
- {path: settings, template: '{{ sources.settings.data.SETTING }}'}
check: [check]
reload: [reload]
verify: [verify]
sources:
  crt: {kind: ConfigMap, name: crt}
  key: {kind: ConfigMap, name: key}
  settings: {kind: ConfigMap, name: settings}
  EXTRA_SOURCE
parameters:
  level: {type: enum, values: [warn, info, debug, traced, invalid, refused, fatal], default: warn}
  sink: {default: false}
  pool: {type: integer, edit: {path: app.conf, format: kv, key: pool}}
  zone: {default: false}
  flag: {enable: [store, flag, 'true'], disable: [store, flag, 'false']}
  drain: {enable: [put, drain, 'true'], disable: [put, drain, 'false'], reload: false, reapply: reload}
  size: {type: integer, max: 20, get: {run: [get, size], timeout: 10ms}, set: [put, size, '{{ value }}'], reload: false}
  EXTRA_PARAMETER";

/// A parameter whose undo needs a source. An edit of the config drops both.
const EXTRA_SOURCE: &str = "token: {kind: ConfigMap, name: token}";
const EXTRA_PARAMETER: &str = "extra: {enable: [store, extra, 'true'], disable: [store, extra, 'false', '{{ sources.token.data.v }}']}";

/// The two names that the key of `settings` can have.
pub const SETTING_KEYS: [&str; 2] = ["old", "new"];

/// By the index of the key that it reads, and by whether it has `extra`.
static CONFIGS: LazyLock<[[Arc<Service>; 2]; 2]> = LazyLock::new(|| {
    SETTING_KEYS.map(|key| {
        [("", ""), (EXTRA_SOURCE, EXTRA_PARAMETER)].map(|(source, parameter)| {
            let text = CONFIG.replace("SETTING", key);
            let text = text
                .replace("EXTRA_SOURCE", source)
                .replace("EXTRA_PARAMETER", parameter);
            config::parse(&text, Role::Sidecar)
                .unwrap()
                .services
                .remove(0)
        })
    })
});

pub fn config(setting_key: usize, has_extra: bool) -> Arc<Service> {
    Arc::clone(&CONFIGS[setting_key][usize::from(has_extra)])
}

#[derive(Clone)]
pub struct Cluster {
    pub service: Arc<Service>,
    pub pod: Arc<Pod>,
    /// By name.
    pub generics: BTreeMap<String, Arc<Generic>>,
    pub sources: BTreeMap<String, SourceObjects>,
    /// Counts writes, as a resourceVersion does.
    writes: u64,
}

/// What an operator writes into a Generic.
#[derive(Debug, Default)]
pub struct Spec {
    pub values: BTreeMap<&'static str, &'static str>,
    pub selector: &'static str,
    pub priority: i64,
    pub expiry: Option<Timestamp>,
}

impl Cluster {
    pub fn new() -> Self {
        let mut cluster = Self {
            service: config(0, true),
            pod: Arc::default(),
            generics: BTreeMap::new(),
            sources: BTreeMap::new(),
            writes: 0,
        };
        cluster.put_source("settings", json!({"old": "1"}));
        for name in ["crt", "key", "token"] {
            cluster.put_source(name, json!({"v": "1"}));
        }
        cluster
    }

    pub fn put_source(&mut self, name: &str, data: Value) {
        self.writes += 1;
        let metadata = json!({"name": name, "resourceVersion": self.writes.to_string()});
        let object = json!({"metadata": metadata, "data": data});
        let item = Item::from_json("v1", "ConfigMap", &object.to_string());
        self.sources.insert(
            name.into(),
            SourceObjects::from_iter([(Key::from(name.to_owned()), Arc::new(item))]),
        );
    }

    pub fn put_generic(&mut self, name: &str, spec: &Spec, now: Timestamp) {
        self.writes += 1;
        let old = self.generics.get(name);
        let values = spec
            .values
            .iter()
            .map(|(name, value)| (name.to_string(), Scalar::Text(value.to_string())));
        let generic = Generic {
            name: name.into(),
            uid: old.map_or_else(|| format!("{name}-{}", self.writes), |old| old.uid.clone()),
            generation: old.map_or(1, |old| old.generation + 1),
            created: old.map_or(now, |old| old.created),
            service: Ok("app".into()),
            selector: Ok(PodSelector {
                selector: spec.selector.parse().unwrap(),
                pod_names: None,
            }),
            expiry: Ok(spec.expiry),
            priority: Ok(spec.priority),
            parameters: Ok(values.collect()),
            author: Default::default(),
            reapply: None,
            notes: Default::default(),
        };
        self.generics.insert(name.into(), Arc::new(generic));
    }

    pub fn toggle_label(&mut self, key: &str) {
        let labels = &mut Arc::make_mut(&mut self.pod).labels;
        if labels.remove(key).is_none() {
            labels.insert(key.into(), "a".into());
        }
    }

    /// What a sidecar sees of the cluster.
    pub fn inputs(&self, now: Now) -> Inputs {
        let mut sources = BTreeMap::new();
        for (name, source) in &config(0, true).sources {
            let objects = self.sources.get(name).cloned().unwrap_or_default();
            let cache = SourceCache {
                objects: Some(objects),
                error: None,
            };
            sources.insert(source.origin.clone(), Arc::new(cache));
        }
        Inputs {
            service: Arc::clone(&self.service),
            pod: Some((Arc::clone(&self.pod), Mode::Normal)),
            generics: Some(self.generics.values().cloned().collect()),
            sources,
            ..Inputs::new(now)
        }
    }
}
