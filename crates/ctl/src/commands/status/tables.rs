//! The tables of `status`.

use std::collections::BTreeMap;

use configurator_api::{
    report::GenericState,
    status::{OverallState, count_pods_in},
};
use configurator_util::text::abridged;
use jiff::Timestamp;

use super::overview::{GenericOverview, ServiceNote, ValueInEffect};
use crate::{
    cluster::NamespaceScope,
    output::{format, format::Width, style::Cell, table::Table},
};

/// The state of a pod that is selected and has not reported. No report has it.
pub const UNREPORTED: &str = "Unreported";

pub fn generics(
    generics: &[GenericOverview],
    now: Timestamp,
    scope: &NamespaceScope,
    width: Width,
) -> Table<10> {
    let mut table = Table::new([
        "NAMESPACE",
        "NAME",
        "SERVICE",
        "SETS",
        "ON",
        "APPLIED",
        "STATE",
        "EXPIRES",
        "AGE",
        "SET BY",
    ]);
    for generic in generics {
        table.push(generic_row(generic, now, width));
    }
    table.in_scope(scope)
}

fn generic_row(generic: &GenericOverview, now: Timestamp, width: Width) -> [Cell; 10] {
    let applied = count_pods_in(GenericState::Applied, &generic.pods);
    let selected = generic.pods.len() + generic.unreported.len();
    let [on, applied, expires, age, set_by] = match &generic.spec {
        Some(spec) => [
            width.fit(width.pod_selector(spec.pod_selector), 30),
            Cell::new(format!("{applied}/{selected}")),
            Cell::new(format::expiry(spec.expires_at, now)),
            Cell::new(format::time_between(spec.created_at, now)),
            Cell::new(spec.author),
        ],
        None => ["(deleted)", "-", "-", "-", "-"].map(Cell::new),
    };
    let sets = generic.assignments().join(",");
    [
        Cell::new(generic.namespace),
        Cell::new(generic.name),
        Cell::new(generic.service().unwrap_or("-")),
        width.fit(if sets.is_empty() { "-" } else { &sets }, 40),
        on,
        applied,
        Cell::state(generic.summary.state),
        expires,
        age,
        set_by,
    ]
}

/// Why Generics are not in effect: a row for each message, however many pods give it.
pub fn why_not_applied(
    generics: &[GenericOverview],
    scope: &NamespaceScope,
    width: Width,
) -> Table<5> {
    let mut table = Table::new(["NAMESPACE", "GENERIC", "PODS", "STATE", "WHY"]);
    for generic in generics {
        let mut pods_by_message = BTreeMap::<_, Vec<&str>>::new();
        for result in &generic.pods {
            let is_done = matches!(result.state, GenericState::Applied | GenericState::Expired);
            let why = generic.why(result);
            if !is_done || !why.is_empty() {
                let message = (result.state.to_string(), why);
                pods_by_message.entry(message).or_default().push(result.pod);
            }
        }
        for silent in &generic.unreported {
            let message = (UNREPORTED.to_owned(), silent.message.to_owned());
            pods_by_message.entry(message).or_default().push(silent.pod);
        }
        let is_explained =
            generic.summary.state == OverallState::NoPods && !generic.unreported.is_empty();
        if generic.pods.is_empty() && !is_explained {
            let summary = &generic.summary;
            pods_by_message.insert(
                (summary.state.to_string(), summary.message.clone()),
                vec!["-"],
            );
        }

        for ((state, message), pods) in pods_by_message {
            table.push([
                Cell::new(generic.namespace),
                Cell::new(generic.name),
                Cell::new(width.list(&pods)),
                Cell::state(state),
                Cell::new(abridged(&message)),
            ]);
        }
    }
    table.in_scope(scope)
}

pub fn in_effect(values: &[ValueInEffect], scope: &NamespaceScope, width: Width) -> Table<6> {
    let mut table = Table::new([
        "NAMESPACE",
        "SERVICE",
        "PARAMETER",
        "IN EFFECT",
        "FROM",
        "PODS",
    ]);
    for ValueInEffect { setting, pods } in values {
        table.push([
            Cell::new(setting.namespace),
            Cell::new(setting.service),
            Cell::new(setting.parameter),
            width.fit(setting.value, 40),
            Cell::new(setting.generic),
            Cell::new(width.list(pods)),
        ]);
    }
    table.in_scope(scope)
}

/// A row for each message, however many pods give it.
pub fn unready_services(
    services: &[&ServiceNote],
    scope: &NamespaceScope,
    width: Width,
) -> Table<5> {
    let mut pods_by_row = BTreeMap::<_, Vec<&str>>::new();
    for unready in services {
        let state = unready.state.to_string();
        let row = (unready.namespace, unready.service, state, unready.message);
        pods_by_row.entry(row).or_default().push(unready.pod);
    }

    let mut table = Table::new(["NAMESPACE", "SERVICE", "PODS", "STATE", "WHY"]);
    for ((namespace, service, state, message), pods) in pods_by_row {
        table.push([
            Cell::new(namespace),
            Cell::new(service),
            Cell::new(width.list(&pods)),
            Cell::state(state),
            Cell::new(abridged(message)),
        ]);
    }
    table.in_scope(scope)
}
