//! Finds the one Generic or rollout that `extend`, `export` and `reapply` work on.

use anyhow::{Result, bail};
use configurator_api::Generic;
use jiff::Timestamp;

use super::{Extent, Known, Purpose, Subject, Words, select_pods};
use crate::{clock, cluster::Cluster, output::format::short_list, targets::TargetFlags};

/// The usage of the words that [`find_change`] takes.
pub const CHANGE_USAGE: &str = "<NAME|[SERVICE] [PARAMETER]... [KIND/NAME|-l SELECTOR|--pod POD]>";

pub struct Found {
    pub name: String,
    /// Whether the command line gave that name.
    pub is_named: bool,
}

/// Of several that match, one that has not expired goes first, and then one that `is_preferred`.
pub async fn find_change(
    mut words: Words,
    flags: &TargetFlags,
    known: &Known<'_>,
    cluster: &Cluster,
    is_preferred: impl Fn(&Generic) -> bool,
) -> Result<Found> {
    let pods = select_pods(&mut words, flags, known, cluster).await?;
    let subject = Subject::of(&words, pods, Purpose::Changes, known)?;
    Ok(Found {
        name: subject.one_change(known, clock::now(), is_preferred)?,
        is_named: !subject.changes.is_empty(),
    })
}

impl Subject {
    pub(super) fn one_change(
        &self,
        known: &Known,
        now: Timestamp,
        is_preferred: impl Fn(&Generic) -> bool,
    ) -> Result<String> {
        match (&self.changes[..], &self.pods) {
            ([name], None) => return Ok(name.clone()),
            ([_, _, ..], _) => bail!("name one Generic or rollout at a time"),
            _ => {}
        }

        let target = self.target();
        let mut found = Vec::new();
        let mut wider = None;
        for change in known.changes().filter(|change| self.matches(change)) {
            match known.extent(change, &target) {
                Extent::Apart => {}
                Extent::Within | Extent::WithinForNow => found.push(change),
                Extent::Beyond(others) => wider = Some((&change.name, others)),
            }
        }
        keep_if_any(&mut found, |change| !change.has_expired(now));
        keep_if_any(&mut found, is_preferred);

        match (&found[..], wider) {
            ([only], _) => Ok(only.name.clone()),
            ([], Some((name, others))) => bail!(
                "{name} also reaches {}; if you mean it on all its pods, write only its name",
                short_list(&others)
            ),
            ([], None) => bail!(
                "no Generic or rollout {} matches; `configurator status` lists them",
                known.scope
            ),
            (several, _) => {
                let names: Vec<&str> = several.iter().map(|change| change.name.as_str()).collect();
                bail!("several changes match; name one of {}", names.join(", "))
            }
        }
    }
}

fn keep_if_any(changes: &mut Vec<&Generic>, is_kept: impl Fn(&Generic) -> bool) {
    if changes.iter().any(|change| is_kept(change)) {
        changes.retain(|change| is_kept(change));
    }
}
