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
    overview::Overview,
    render::{render, why_empty},
};
use super::rollout::LiveRollouts;
use crate::{output::escape::print_json, view::View};

pub async fn run(args: Args) -> Result<()> {
    let View {
        client,
        live,
        scope,
    } = View::load(&args.scope).await?;
    let rollouts = LiveRollouts::start(&client, &scope).await;
    rollouts.warn_if_unlisted(&live.index);
    args.require_subjects(&live.index, &rollouts, &scope)?;
    if args.watch {
        return watch::watch(&args, live, rollouts, &scope).await;
    }

    let index = live.index;
    let overview = args.overview(&index, &rollouts);

    if args.wants_json() {
        print_json(&overview)?;
    } else {
        if overview.is_empty() {
            complain(&why_empty(&index, &args, &scope));
        }
        print(&render(&overview, &args, &scope))?;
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
