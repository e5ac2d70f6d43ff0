//! What a `set` would change: the table of `--dry-run`, and the notices about other Generics.

use std::{collections::BTreeMap, io};

use configurator_api::report::ServiceState;
use configurator_util::console::print;

use super::forecast::{Effect, Outcome, rival_notices};
use crate::{
    notice::{Notice, Viewpoint},
    output::{
        style::{Cell, Screen},
        table::Table,
    },
    readings::{Freshness, UNKNOWN, is_readable, reading_of},
};

const MAX_VALUE_WIDTH: usize = 40;

pub struct Preview {
    changes: Table<5>,
    pub notices: Vec<Notice>,
}

impl Preview {
    /// `notices` are about what the command replaces. Those about its rivals are added here.
    pub fn new(
        effects: &[Effect],
        mut notices: Vec<Notice>,
        viewpoint: &Viewpoint,
        freshness: &Freshness,
    ) -> Self {
        notices.extend(rival_notices(effects, viewpoint));
        Self {
            changes: table(effects, viewpoint, freshness),
            notices,
        }
    }

    pub fn print(&self) -> io::Result<()> {
        print(&format!("{}\n", self.changes.render(Screen::of_stdout())))?;
        for notice in &self.notices {
            print(&format!("{}\n", notice.text))?;
        }
        Ok(())
    }
}

/// A row for each change, however many pods would make it.
fn table(effects: &[Effect], viewpoint: &Viewpoint, freshness: &Freshness) -> Table<5> {
    let width = viewpoint.width;
    let mut pods_by_row = BTreeMap::<_, Vec<&str>>::new();
    for effect in effects {
        let (from, remark) = present_value(effect, freshness);
        let row = (effect.parameter, from, &effect.to, note(effect, remark));
        pods_by_row.entry(row).or_default().push(effect.pod);
    }

    let value_cell =
        |value: &Option<String>| width.fit(value.as_deref().unwrap_or("-"), MAX_VALUE_WIDTH);
    let mut table = Table::new(["PARAMETER", "FROM", "TO", "PODS", "NOTE"]);
    for ((parameter, from, to, note), pods) in pods_by_row {
        table.push([
            Cell::new(parameter),
            value_cell(&from),
            value_cell(to),
            Cell::new(width.list(&pods)),
            Cell::new(note),
        ]);
    }
    table
}

/// What the pod has now, and a remark unless that was just read from its program.
fn present_value(effect: &Effect, freshness: &Freshness) -> (Option<String>, Option<&'static str>) {
    let reading = reading_of(effect.service, effect.parameter);
    let is_fresh = freshness.has_answered(effect.pod, &effect.service.name);
    match reading.value {
        Some(value) if is_fresh => (Some(value), None),
        Some(value) => (Some(value), Some("FROM is the last reading")),
        None if is_readable(&reading) => (Some(UNKNOWN.to_owned()), None),
        None if effect.from.is_some() => (
            effect.from.clone(),
            Some("FROM is not read from the program"),
        ),
        None => (None, None),
    }
}

fn note(effect: &Effect, remark: Option<&str>) -> String {
    let mut notes = Vec::new();
    match effect.outcome {
        Outcome::Sets => {}
        Outcome::Overrides(rival) => notes.push(format!("overrides {}", rival.name)),
        Outcome::LosesTo(rival) => notes.push(format!("loses to {}", rival.name)),
        Outcome::Drops => notes.push("no longer set by this Generic".to_owned()),
    }
    let service = effect.service;
    if service.state != ServiceState::Ready {
        notes.push(format!("{}: {}", service.state, service.message));
    }
    notes.extend(remark.map(str::to_owned));
    notes.join("; ")
}
