//! `knobs`: lists the parameters that the pods offer.

mod search;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use configurator_api::{
    ParameterSchema,
    generic::PodSelector,
    parameter::Domain,
    reading::{ALL_SETTINGS, MAX_NAMES, ParameterNames},
    report::ServiceReport,
};
use configurator_cluster::index::Index;
use configurator_util::console::{complain, print};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::Client;
use serde::Serialize;

use self::search::Search;
use crate::{
    clock,
    cluster::{Cluster, NamespaceScope},
    flags::or_usage_error,
    live_index::LiveIndex,
    not_found::{no_services, require_service},
    output::{
        escape::escape_for_terminal,
        format::{Width, time_between},
        style::{Cell, Screen},
        table::Table,
    },
    readings::{Freshness, UNKNOWN, is_readable, reading_of, refresh},
    rights::{MAX_CONCURRENT_CALLS, Parameter, Rights},
    subject::{Known, Words},
    targets::{TargetFlags, with_attach_hint},
    view::{View, ViewFlags},
    warnings::warn_of_services,
};

const AFTER_HELP: &str = "\
Examples:
  configurator knobs
  configurator knobs postgresql vacuum cost
  configurator knobs deployment/checkout
  configurator knobs nginx -A -o json

A name that ends in .* stands for many parameters: for drain.* you can set drain.web-3, drain.web-4 and so on.
The column NOW shows the values that the programs have, as `get` reads them. With -A they are the last readings.
The column MAX-TTL shows for how long a parameter may be set, if its owner limits that.
If RBAC allows you only some parameters, the column MAY-SET shows which.

Exit status:
  0  the list was printed, even if it is empty
  1  no pod has that service, or the cluster cannot be read
  2  the command line is wrong";

/// List the parameters that can be set, with their allowed values
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A service to show alone, and words to search for in names and descriptions. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "SERVICE|WORD")]
    words: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    view: ViewFlags,
}

/// A parameter, and the pods that offer it with this very schema. Its field names are those of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Knob<'a> {
    namespace: &'a str,
    service: &'a str,
    #[serde(flatten)]
    schema: &'a ParameterSchema,
    pods: Vec<&'a str>,
    /// One for each pod that can read it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    now: Vec<PresentValue<'a>>,
    /// `None` unless rights for each parameter limit the user in this namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    may_set: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PresentValue<'a> {
    pod: &'a str,
    /// `None` if it is unknown.
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    read_at: Option<Timestamp>,
    fresh: bool,
}

impl<'a> PresentValue<'a> {
    fn of(
        pod: &'a str,
        service: &ServiceReport,
        schema: &ParameterSchema,
        freshness: &Freshness,
    ) -> Option<Self> {
        let reading = reading_of(service, &schema.name);
        // An offered setting is read only on request, which a reader may have no right to make.
        let is_unread_setting = || {
            reading.time.is_none() && !service.parameters.iter().any(|it| it.name == schema.name)
        };
        if schema.family().is_some() || !is_readable(&reading) || is_unread_setting() {
            return None;
        }
        Some(Self {
            pod,
            value: reading.value,
            reason: reading.reason,
            message: reading.message,
            read_at: reading.time,
            fresh: freshness.has_answered(pod, &service.name),
        })
    }
}

impl<'a> Knob<'a> {
    fn parameter(&self) -> Parameter<'a> {
        Parameter {
            service: self.service,
            name: &self.schema.name,
        }
    }
}

pub async fn run(args: Args) -> Result<()> {
    let mut words = or_usage_error(Words::parse_without_values(&args.words, &args.target));
    if let Some((kind, name)) = words.changes.first() {
        bail!("{name} is a {kind}, and no service; `configurator status {name}` shows it");
    }
    let view = View::load(&args.view.scope).await?;
    let known = Known::of_pods(&view.live.index, view.scope.clone());
    let target = view
        .select_pods(&mut words, &args.target, &known)
        .await?
        .unwrap_or_default();
    known.require_pods(&target)?;
    let search = Search::new(&words.names, &target, &known.pods);
    let View {
        client,
        mut live,
        scope,
    } = view;
    live.catalogs.load_or_warn(&client, search.service).await;
    let freshness = read_anew(&client, &mut live, &scope, &search).await;
    // A pod that has only just listed its settings names its catalog in its answer.
    live.catalogs.load(&client, search.service).await;
    let index = live.index;
    let pods = index.all_pods();
    let with_hint = |error| with_attach_hint(error, &target, &index);
    let mut knobs = collect(&index, &search, &freshness);
    let services = services(&index, &search);
    let refusals = search.refusals(services.iter().map(|(_pod, service)| *service));
    // A first word that finds nothing may be a misspelt service.
    if let Some(word) = words.names.first()
        && knobs.is_empty()
        && refusals.is_empty()
        && let Err(error) = require_service(word, &pods, &scope)
    {
        bail!(with_hint(error));
    }
    stream::iter(knobs.chunk_by_mut(|one, next| one.namespace == next.namespace))
        .for_each_concurrent(MAX_CONCURRENT_CALLS, |knobs| mark_rights(&client, knobs))
        .await;

    if let Some(format) = args.view.output.data_format() {
        format.print(&serde_json::json!({"knobs": knobs}))?;
    } else if pods.is_empty() {
        complain(&with_hint(no_services(&scope)));
    } else if knobs.is_empty() && search.has_words() {
        complain("No parameter has these words in its name or description.");
    } else if knobs.is_empty() {
        let place = if target == PodSelector::default() {
            scope.to_string()
        } else {
            "by the selected pods".to_owned()
        };
        complain(&with_hint(anyhow!("No parameters are offered {place}.")));
    } else {
        print(&table(&knobs, &scope, args.view.output.width()))?;
    }
    if args.view.output.data_format().is_none() {
        for refusal in refusals {
            complain(&escape_for_terminal(&refusal));
        }
        warn_of_services(services, args.view.output.width());
    }
    Ok(())
}

/// Each with the name of its pod.
fn services<'a>(index: &'a Index, search: &Search) -> Vec<(&'a str, &'a ServiceReport)> {
    let mut services = Vec::new();
    for pod in index.all_pods() {
        services.extend(search.services_of(pod).map(|service| (pod.name, service)));
    }
    services
}

/// A list of all namespaces does not set every pod of the cluster to work.
async fn read_anew(
    client: &Client,
    live: &mut LiveIndex,
    scope: &NamespaceScope,
    search: &Search<'_>,
) -> Freshness {
    let Some(namespace) = scope.namespace() else {
        return Freshness::default();
    };
    let mut names = ParameterNames::new();
    for (_pod, service) in services(&live.index, search) {
        let of_service = names.entry(service.name.clone()).or_default();
        let mut schemas = Vec::from_iter(search.schemas_in(service));
        if service.offer.is_some() && (!search.has_words() || schemas.len() > MAX_NAMES) {
            of_service.insert(ALL_SETTINGS.to_owned());
            schemas = Vec::from_iter(&service.parameters);
        }
        let single = schemas.iter().filter(|schema| schema.family().is_none());
        of_service.extend(single.map(|schema| schema.name.clone()));
    }
    let cluster = Cluster {
        client: client.clone(),
        namespace: namespace.to_owned(),
    };
    refresh(&cluster, live, search.target, names).await
}

/// During a rollout pods may offer one name with two schemas, and then it is listed twice.
fn collect<'a>(index: &'a Index, search: &Search<'_>, freshness: &Freshness) -> Vec<Knob<'a>> {
    let mut by_name = BTreeMap::<_, Vec<Knob>>::new();
    for (namespace, pod) in index.pods(None) {
        for service in search.services_of(pod) {
            for schema in search.schemas_in(service) {
                let name = (namespace, &service.name, &schema.name);
                let namesakes = by_name.entry(name).or_default();
                let now = PresentValue::of(pod.name, service, schema, freshness);
                match namesakes.iter_mut().find(|knob| knob.schema == schema) {
                    Some(knob) => {
                        knob.pods.push(pod.name);
                        knob.now.extend(now);
                    }
                    None => namesakes.push(Knob {
                        namespace,
                        service: &service.name,
                        schema,
                        pods: vec![pod.name],
                        now: Vec::from_iter(now),
                        may_set: None,
                    }),
                }
            }
        }
    }
    by_name.into_values().flatten().collect()
}

/// `knobs` are those of one namespace, and at least one.
async fn mark_rights(client: &Client, knobs: &mut [Knob<'_>]) {
    let namespace = knobs[0].namespace;
    let parameters: Vec<Parameter> = knobs.iter().map(Knob::parameter).collect();
    let rights = Rights { client, namespace };
    if let Some(denied) = rights.denied(&parameters).await {
        for knob in knobs {
            knob.may_set = Some(!denied.contains(&knob.parameter()));
        }
    }
}

fn table(knobs: &[Knob], scope: &NamespaceScope, width: Width) -> String {
    const MAX_TTL_COLUMN: usize = 5;
    const NOW_COLUMN: usize = 7;
    const MAY_SET_COLUMN: usize = 8;
    let mut table = Table::new([
        "NAMESPACE",
        "SERVICE",
        "PARAMETER",
        "VALUES",
        "DEFAULT",
        "MAX-TTL",
        "PODS",
        "NOW",
        "MAY-SET",
        "DESCRIPTION",
    ]);
    for knob in knobs {
        let default = match &knob.schema.default {
            Some(value) => value.to_string(),
            None => "-".to_owned(),
        };
        let max_ttl = match knob.schema.max_ttl {
            Some(max_ttl) => max_ttl.to_string(),
            None => "-".to_owned(),
        };
        let may_set = match knob.may_set {
            Some(true) => "yes",
            Some(false) => "no",
            None => "-",
        };
        table.push([
            Cell::new(knob.namespace),
            Cell::new(knob.service),
            Cell::new(&knob.schema.name),
            width.fit(allowed_values(&knob.schema.domain), 60),
            width.fit(default, 30),
            Cell::new(max_ttl),
            Cell::new(knob.pods.len()),
            width.fit(present_values(&knob.now), 50),
            Cell::new(may_set),
            Cell::new(&knob.schema.description),
        ]);
    }
    if knobs.iter().all(|knob| knob.schema.max_ttl.is_none()) {
        table.hide(MAX_TTL_COLUMN);
    }
    if knobs.iter().all(|knob| knob.now.is_empty()) {
        table.hide(NOW_COLUMN);
    }
    if knobs.iter().all(|knob| knob.may_set.is_none()) {
        table.hide(MAY_SET_COLUMN);
    }
    table.in_scope(scope).render(Screen::of_stdout())
}

/// `64`, or `64 on 2, 128 on 1 (5m ago)` if the pods differ and one has not read it anew.
fn present_values(values: &[PresentValue]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for present in values {
        *counts
            .entry(present.value.as_deref().unwrap_or(UNKNOWN))
            .or_default() += 1;
    }
    let text = match Vec::from_iter(counts).as_slice() {
        [] => "-".to_owned(),
        [(value, _count)] => (*value).to_owned(),
        several => {
            let parts = several
                .iter()
                .map(|(value, count)| format!("{value} on {count}"));
            Vec::from_iter(parts).join(", ")
        }
    };
    let stale = values.iter().filter(|present| !present.fresh);
    match stale.filter_map(|present| present.read_at).min() {
        Some(oldest) => format!("{text} ({} ago)", time_between(oldest, clock::now())),
        None => text,
    }
}

fn allowed_values(domain: &Domain) -> String {
    let bound = |bound: &Option<i64>| bound.map(|n| n.to_string()).unwrap_or_default();
    match domain {
        Domain::Boolean => "true|false".to_owned(),
        Domain::Integer { min, max } if min.is_none() && max.is_none() => "integer".to_owned(),
        Domain::Integer { min, max } => format!("{}..{}", bound(min), bound(max)),
        Domain::Enum { values } => values.join("|"),
        Domain::String {
            range: Some(range), ..
        } => {
            let bound = |bound: Option<f64>| bound.map(|n| n.to_string()).unwrap_or_default();
            let unit = range.unit.as_deref().unwrap_or_default();
            let text = match (range.min, range.max) {
                (None, None) => format!("number {unit}"),
                (min, max) => format!("{}..{} {unit}", bound(min), bound(max)),
            };
            text.trim_end().to_owned()
        }
        Domain::String { pattern, .. } => match pattern {
            Some(pattern) => format!("/{}/", pattern.source),
            None => "text".to_owned(),
        },
    }
}
