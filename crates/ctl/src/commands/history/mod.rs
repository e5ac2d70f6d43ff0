//! `history`: shows what the pods did with each Generic, in order, from Events and from the tails of their reports.

mod events;
mod reach;
mod requests;
mod timeline;

use anyhow::Result;
use configurator_cluster::index::Index;
use configurator_util::console::print;
use serde::Serialize;

use self::{
    reach::Reach,
    requests::Requests,
    timeline::{Record, Row},
};
use super::rollout::LiveRollouts;
use crate::{
    clock,
    cluster::NamespaceScope,
    not_found::require_service,
    output::{
        escape::{escape_for_terminal, print_json},
        format,
        style::{Cell, Screen},
        table::Table,
    },
    view::{View, ViewFlags},
};

const AFTER_HELP: &str = "\
Examples:
  configurator history
  configurator history nginx -o json

The history comes from the cluster's Events and from each pod's ConfigReport. The last lines say how far back it goes.

Exit status:
  0  the history was printed, even if it is empty
  1  there is no such service, or the cluster cannot be read
  2  the command line is wrong";

/// Show who changed what and when, including Generics that have been deleted
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Show only this service
    service: Option<String>,
    #[command(flatten)]
    view: ViewFlags,
}

/// The field names are those of `-o json`.
#[derive(Serialize)]
struct Output {
    entries: Vec<Row>,
    reach: Reach,
}

pub async fn run(args: Args) -> Result<()> {
    let service = args.service.as_deref();
    let View {
        client,
        live,
        scope,
    } = View::load(&args.view.scope).await?;
    let index = live.index;
    let events = events::list(&client, &scope).await;
    let reach = Reach::of(&index, service, &events);

    let mut records = records_in_reports(&index);
    records.extend(events.unwrap_or_default());
    let rollouts = LiveRollouts::start(&client, &scope).await;
    rollouts.warn_if_unlisted(&index);
    let requests = Requests::list(&client, &scope, &rollouts).await;
    requests.add_to(&mut records);
    if let Some(service) = service {
        // A service whose pods are all gone still has a history.
        if !records.iter().any(|record| record.service == service) {
            require_service(service, &index.all_pods(), &scope)?;
        }
        records.retain(|record| record.service == service);
    }

    let output = Output {
        entries: timeline::rows(records),
        reach,
    };
    if args.view.wants_json() {
        print_json(&output)?;
    } else {
        print(&render(&output, &scope))?;
    }
    Ok(())
}

fn records_in_reports(index: &Index) -> Vec<Record> {
    let mut records = Vec::new();
    for (namespace, pod) in index.pods(None) {
        for service in pod.services() {
            for entry in service.history.iter().flat_map(|history| &history.entries) {
                records.push(Record {
                    entry: entry.clone(),
                    namespace: namespace.to_owned(),
                    service: service.name.clone(),
                    pod: Some(pod.name.to_owned()),
                });
            }
        }
    }
    records
}

fn render(output: &Output, scope: &NamespaceScope) -> String {
    let entries = if output.entries.is_empty() {
        format!("Nothing is recorded {scope}.\n")
    } else {
        table(&output.entries, scope).render(Screen::of_stdout())
    };
    let reach = escape_for_terminal(&output.reach.describe(clock::now()));
    format!("{entries}\n{reach}\n")
}

fn table(rows: &[Row], scope: &NamespaceScope) -> Table<9> {
    let mut table = Table::new([
        "NAMESPACE",
        "TIME",
        "SERVICE",
        "GENERIC",
        "ACTION",
        "CHANGE",
        "PODS",
        "BY",
        "WHY",
    ]);
    let or_dash = |text: &str| Cell::new(if text.is_empty() { "-" } else { text });
    for row in rows {
        let entry = &row.entry;
        let mut why = vec![entry.reason.as_str(), entry.message.as_str()];
        why.retain(|part| !part.is_empty());
        table.push([
            Cell::new(&row.namespace),
            Cell::new(format_args!("{:.0}", entry.time)),
            Cell::new(&row.service),
            or_dash(&entry.generic),
            Cell::new(&entry.action),
            or_dash(&entry.change).truncated(60),
            or_dash(&format::short_list(&row.pods)),
            or_dash(&entry.by),
            Cell::new(why.join("; ")),
        ]);
    }
    table.in_scope(scope)
}
