//! `status`: shows what is in effect on which pods, and why not on the others.

mod deleted;
mod details;
mod options;
mod overview;
mod render;
mod tables;
mod watch;

use anyhow::{Result, bail};
use configurator_api::status::describe_unreported;
use configurator_util::console::{complain, print};

pub use self::options::StatusOptions;
use self::{
    overview::Overview,
    render::{render, why_empty},
};
use super::rollout::LiveRollouts;
use crate::{output::escape::print_json, view::View};

pub async fn status(options: &StatusOptions) -> Result<()> {
    if options.watch {
        return watch::watch(options).await;
    }
    let View {
        client,
        index,
        scope,
    } = View::load(&options.view).await?;
    let rollouts = LiveRollouts::start(&client, &scope).await;
    if let Some(warning) = rollouts.warning(&index) {
        complain(&warning);
    }
    options.require_subjects(&index, &rollouts, &scope)?;
    let overview = options.overview(&index, &rollouts);

    if options.view.json {
        print_json(&overview)?;
    } else {
        if overview.is_empty() {
            complain(&why_empty(&index, options, &scope));
        }
        print(&render(&overview, options, &scope))?;
    }
    if options.require_all {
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
