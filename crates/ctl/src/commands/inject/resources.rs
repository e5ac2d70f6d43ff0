//! The sidecar's requests or limits, written as `kubectl set resources` takes them.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Result, bail};
use configurator_util::text::{quoted, suggest};

use super::manifest::Node;

const NAMES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const UNITS: [(&str, f64); 10] = [
    ("", 1.0),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
];

#[derive(Clone, Debug, Default)]
pub struct Resources(BTreeMap<String, String>);

impl FromStr for Resources {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut resources = BTreeMap::new();
        let pairs = text.split([',', ' ']).filter(|pair| !pair.is_empty());
        for pair in pairs {
            let Some((name, quantity)) = pair.split_once('=') else {
                bail!("write it as cpu=5m,memory=16Mi");
            };
            if !NAMES.contains(&name) {
                bail!(
                    "unknown resource {}; {}",
                    quoted(name),
                    suggest(name, NAMES)
                );
            }
            if amount(quantity).is_none() {
                bail!("{} is not a quantity, such as 5m or 16Mi", quoted(quantity));
            }
            resources.insert(name.to_owned(), quantity.to_owned());
        }
        Ok(Self(resources))
    }
}

impl Resources {
    /// A resource of which these requests ask more than the limits allow.
    pub fn first_over(&self, limits: &Self) -> Option<&str> {
        let is_over = |name: &&str| match (self.0.get(*name), limits.0.get(*name)) {
            (Some(request), Some(limit)) => amount(request) > amount(limit),
            _ => false,
        };
        NAMES.into_iter().find(is_over)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

/// Whether a container with these `resources` can be in a pod of the QoS class Guaranteed.
pub(super) fn is_guaranteed(resources: &Node) -> bool {
    ["cpu", "memory"].into_iter().all(|name| {
        let limit = resources.at(&["limits", name]).text();
        let request = resources.at(&["requests", name]).text().or(limit);
        limit.is_some() && request.and_then(amount) == limit.and_then(amount)
    })
}

pub fn amount(quantity: &str) -> Option<f64> {
    let unit = quantity.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
    let number: f64 = quantity.strip_suffix(unit)?.parse().ok()?;
    if unit.starts_with(['e', 'E']) {
        return quantity.parse().ok();
    }
    let (_, factor) = UNITS.iter().find(|(name, _)| *name == unit)?;
    Some(number * factor)
}
