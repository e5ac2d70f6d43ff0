//! What a `set` would change: the table of `--dry-run`, and the notices about other Generics.

use std::{collections::BTreeMap, io};

use configurator_api::report::ServiceState;
use configurator_util::console::print;

use super::forecast::{Effect, Outcome, rival_notices};
use crate::{
    notice::{Notice, Viewpoint},
    output::{
        format::Width,
        style::{Cell, Screen},
        table::Table,
    },
};

const MAX_VALUE_WIDTH: usize = 40;

pub struct Preview {
    changes: Table<5>,
    pub notices: Vec<Notice>,
}

impl Preview {
    /// `notices` are about what the command replaces. Those about its rivals are added here.
    pub fn new(effects: &[Effect], mut notices: Vec<Notice>, viewpoint: &Viewpoint) -> Self {
        notices.extend(rival_notices(effects, viewpoint));
        Self {
            changes: table(effects, viewpoint.width),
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
fn table(effects: &[Effect], width: Width) -> Table<5> {
    let mut pods_by_row = BTreeMap::<_, Vec<&str>>::new();
    for effect in effects {
        let row = (effect.parameter, &effect.from, &effect.to, note(effect));
        pods_by_row.entry(row).or_default().push(effect.pod);
    }

    let value_cell =
        |value: &Option<String>| width.fit(value.as_deref().unwrap_or("-"), MAX_VALUE_WIDTH);
    let mut table = Table::new(["PARAMETER", "FROM", "TO", "PODS", "NOTE"]);
    for ((parameter, from, to, note), pods) in pods_by_row {
        table.push([
            Cell::new(parameter),
            value_cell(from),
            value_cell(to),
            Cell::new(width.list(&pods)),
            Cell::new(note),
        ]);
    }
    table
}

fn note(effect: &Effect) -> String {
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
    notes.join("; ")
}
