//! One Generic as `status NAME` shows it: its fields, and then a row for each pod.

use configurator_api::status::describe_unreported;
use jiff::Timestamp;

use super::{
    overview::{GenericOverview, SpecOverview},
    tables::UNREPORTED,
};
use crate::output::{
    field::field,
    format,
    format::Width,
    style::{Cell, Screen},
    table::Table,
};

pub fn render(generic: &GenericOverview, now: Timestamp, screen: Screen, width: Width) -> String {
    let mut text = field("Name", generic.name);
    text += &field("Namespace", generic.namespace);
    text += &field("Service", generic.service().unwrap_or("-"));
    let assignments = generic.assignments().join("\n");
    match &generic.spec {
        Some(spec) => {
            text += &field("Sets", &assignments);
            text += &spec_fields(spec, now, width);
        }
        None if assignments.is_empty() => text += &field("Deleted", "not yet undone"),
        None => text += &field("Deleted", &format!("still in effect:\n{assignments}")),
    }
    let mut state = short_summary(generic).to_owned();
    if let Some(missing) = describe_unreported(&generic.unreported) {
        state += &format!("; {missing}");
    }
    text += &field("State", &state);

    if !generic.pods.is_empty() || !generic.unreported.is_empty() {
        text += "\n";
        text += &pod_table(generic).render(screen);
    }
    text
}

fn spec_fields(spec: &SpecOverview, now: Timestamp, width: Width) -> String {
    let mut expires = format::expiry(spec.expires_at, now);
    if let Some(time) = spec.expires_at {
        expires += &format!(" ({time})");
    }

    if let Some(user) = spec.extended_by {
        expires += &format!(", extended by {user}");
    }

    let mut text = field("On", &width.pod_selector(spec.pod_selector));
    text += &field("Priority", &spec.priority.to_string());
    text += &field("Age", &format::time_between(spec.created_at, now));
    text += &field("Expires", &expires);
    match (spec.set_by, spec.written_with) {
        (Some(user), _) => text += &field("Set by", user),
        (None, Some(tool)) => text += &field("Set by", &format!("an unknown user, with {tool}")),
        (None, None) => text += &field("Set by", "an unknown user"),
    }
    match spec.reason {
        Some(reason) if spec.author.is_edited => {
            text += &field(
                "Reason",
                &format!("{reason} (the Generic may have been edited since)"),
            );
        }
        Some(reason) => text += &field("Reason", reason),
        None => {}
    }
    text
}

/// The summary without the first pod's message, where the table of pods gives every message in full.
fn short_summary<'a>(generic: &'a GenericOverview) -> &'a str {
    let message = &generic.summary.message;
    match message.split_once("; ") {
        Some((tally, _first_pod)) if !generic.pods.is_empty() => tally,
        _ => message,
    }
}

fn pod_table(generic: &GenericOverview) -> Table<3> {
    let mut table = Table::new(["POD", "STATE", "WHY"]);
    for result in &generic.pods {
        table.push([
            Cell::new(result.pod),
            Cell::state(result.state),
            Cell::new(generic.why(result)),
        ]);
    }
    for silent in &generic.unreported {
        table.push([
            Cell::new(silent.pod),
            Cell::state(UNREPORTED),
            Cell::new(silent.message),
        ]);
    }
    table
}
