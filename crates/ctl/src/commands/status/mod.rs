//! `status`: shows what is in effect on which pods, and why not on the others.

mod args;
mod deleted;
mod details;
mod overview;
mod owner_changes;
mod render;
mod tables;
mod watch;

use anyhow::{Result, bail};
use configurator_api::status::describe_unreported;
use configurator_util::console::{complain, print};

pub use self::args::Args;
use self::{
    args::Query,
    overview::Overview,
    render::{render, why_empty},
};
use super::rollout::LiveRollouts;
use crate::{
    flags::or_usage_error,
    subject::{Known, Purpose, Subject, Words},
    view::View,
};

pub async fn run(args: Args) -> Result<()> {
    let mut words = or_usage_error(Words::parse_without_values(&args.words, &args.target));
    let view = View::load(&args.scope).await?;
    let rollouts = LiveRollouts::start(&view.client, &view.scope).await;
    rollouts.warn_if_unlisted(&view.live.index);
    let known = Known::of(&view.live.index, &rollouts, view.scope.clone());
    let pods = view.select_pods(&mut words, &args.target, &known).await?;
    let query = Query {
        subject: Subject::of(&words, pods, Purpose::Changes, &known)?,
        output: args.output,
    };
    let View { live, scope, .. } = view;
    if args.watch {
        return watch::watch(&query, live, rollouts, &scope).await;
    }

    let index = live.index;
    let overview = query.overview(&index, &rollouts);
    if let Some(format) = query.data_format() {
        format.print(&overview)?;
    } else {
        if overview.is_empty() {
            complain(&why_empty(&index, &query, &scope));
        }
        print(&render(&overview, &query, &scope))?;
    }
    if args.require_all {
        require_all(&overview)?;
    }
    Ok(())
}

fn require_all(overview: &Overview) -> Result<()> {
    let mut lines = Vec::new();
    for generic in &overview.generics {
        if let Some(missing) = describe_unreported(&generic.unreported) {
            lines.push(format!("{}: {missing}", generic.name));
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    bail!(lines.join("\n"))
}
