//! The whole text of `status`: which tables it has, and in which order.

use configurator_api::status::Silence;
use configurator_cluster::index::Index;
use configurator_util::text::pod_count;

use super::{args::Args, details, overview::Overview, tables};
use crate::{clock, cluster::NamespaceScope, commands::rollout, output::style::Screen};

/// What to say in place of a table with no Generic in it.
pub fn why_empty(index: &Index, args: &Args, scope: &NamespaceScope) -> String {
    let pods = index.all_pods();
    match (&args.name, &args.pod) {
        (_, Some(pod)) if !pods.iter().any(|known| known.name == pod) => {
            format!(
                "The pod {pod} has not reported: {}.",
                Silence::NoReport.message()
            )
        }
        (Some(name), Some(pod)) => format!("{name} does not reach the pod {pod}."),
        (None, Some(pod)) => format!("No Generic reaches the pod {pod}."),
        (Some(name), None) => format!("{name} is deleted, and undone on every pod."),
        (None, None) => {
            let pods = pod_count(pods.len());
            format!("No Generics {scope}, which has {pods} with a sidecar.")
        }
    }
}

pub fn render(overview: &Overview, args: &Args, scope: &NamespaceScope) -> String {
    let screen = Screen::of_stdout();
    let now = clock::now();
    let width = args.width();
    let generics = &overview.generics;

    let mut sections = Vec::new();
    if args.name.is_some() {
        for shown in &overview.rollouts {
            sections.push(rollout::show::details(shown.rollout, now));
        }
    } else {
        sections.push(rollout::show::table(&overview.rollouts, scope, width).render(screen));
    }
    if args.name.is_some() && overview.rollouts.is_empty() {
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
