//! The whole text of `status`: which tables it has, and in which order.

use configurator_api::status::Silence;
use configurator_cluster::index::Index;
use configurator_util::text::pod_count;

use super::{args::Query, details, overview::Overview, tables};
use crate::{clock, cluster::NamespaceScope, commands::rollout, output::style::Screen};

/// What to say in place of a table with no Generic in it.
pub fn why_empty(index: &Index, query: &Query, scope: &NamespaceScope) -> String {
    let subject = &query.subject;
    let pods = index.all_pods();
    let place = match query.only_pods() {
        None => None,
        Some(target) => match target.pod_names.as_deref() {
            Some([pod]) if !pods.iter().any(|known| known.name == pod) => {
                return format!(
                    "The pod {pod} has not reported: {}.",
                    Silence::NoReport.message()
                );
            }
            Some([pod]) => Some(format!("the pod {pod}")),
            _ => Some("the selected pods".to_owned()),
        },
    };
    let changes = subject.changes.join(", ");
    let asked_for: Vec<&str> = subject
        .service
        .iter()
        .chain(&subject.parameters)
        .map(String::as_str)
        .collect();
    let asked_for = asked_for.join(" ");
    match place {
        Some(place) if !changes.is_empty() => format!("{changes} does not reach {place}."),
        Some(place) if !asked_for.is_empty() => {
            format!("No Generic for {asked_for} reaches {place}.")
        }
        Some(place) => format!("No Generic reaches {place}."),
        None if !changes.is_empty() => format!("{changes} is deleted, and undone on every pod."),
        None if !asked_for.is_empty() => format!("No Generics for {asked_for} {scope}."),
        // A user who may only look cannot find out whether the namespace exists.
        None if index.candidates(None).is_empty() => {
            format!("No Generics {scope}, which has no pods at all; check -n and --context.")
        }
        None => {
            let pods = pod_count(pods.len());
            format!("No Generics {scope}, which has {pods} with a sidecar.")
        }
    }
}

pub fn render(overview: &Overview, query: &Query, scope: &NamespaceScope) -> String {
    let screen = Screen::of_stdout();
    let now = clock::now();
    let width = query.width();
    let is_named = !query.subject.changes.is_empty();
    let generics = &overview.generics;

    let mut sections = Vec::new();
    if is_named {
        for shown in &overview.rollouts {
            sections.push(rollout::show::details(shown.rollout, now));
        }
    } else {
        sections.push(rollout::show::table(&overview.rollouts, scope, width).render(screen));
    }
    if is_named && overview.rollouts.is_empty() {
        for generic in generics {
            sections.push(details::render(generic, now, screen, width));
        }
    } else {
        sections.push(tables::generics(generics, now, scope, width).render(screen));
        sections.push(tables::why_not_applied(generics, scope, width).render(screen));
    }
    sections.push(tables::in_effect(&overview.in_effect, scope, width).render(screen));
    sections
        .push(tables::unready_services(&overview.other_troubles(), scope, width).render(screen));

    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}
