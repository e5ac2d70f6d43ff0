//! The text of `get`: a row for each value, however many pods have it.

use std::{cmp::Reverse, collections::BTreeMap};

use configurator_util::text::{abridged, pod_count, quoted};
use jiff::Timestamp;

use super::values::PodValue;
use crate::{
    output::{
        format::{Width, time_between},
        style::{Cell, Screen},
        table::Table,
    },
    readings::{Freshness, UNKNOWN, describe_owner_change},
};

const MAX_VALUE_WIDTH: usize = 40;
const MAX_NOTE_WIDTH: usize = 300;
const MAX_ROWS_PER_PARAMETER: usize = 10;
const MARK_COLUMN: usize = 0;
const AGE_COLUMN: usize = 7;

/// What the pods of one row have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row<'a> {
    stands_out: bool,
    value: Option<&'a str>,
    original: Option<&'a str>,
    generic: Option<&'a str>,
    is_fresh: bool,
    note: String,
}

pub fn render(values: &[PodValue], freshness: &Freshness, now: Timestamp, width: Width) -> String {
    let mut table = Table::new([
        "",
        "SERVICE",
        "PARAMETER",
        "NOW",
        "ORIGINAL",
        "GENERIC",
        "PODS",
        "READ",
        "NOTE",
    ]);
    let mut footer = String::new();
    for of_parameter in values.chunk_by(|a, b| (a.service, a.parameter) == (b.service, b.parameter))
    {
        let mut rows = group(of_parameter, freshness);
        if width == Width::Normal && rows.len() > MAX_ROWS_PER_PARAMETER {
            let left_out = rows.split_off(MAX_ROWS_PER_PARAMETER);
            let pods = pod_count(left_out.iter().map(|(_, pods)| pods.len()).sum());
            let line = format!(
                "{} is not shown for {pods} more; add -o wide.",
                of_parameter[0].parameter
            );
            footer += &format!("{}\n", Cell::new(line).into_text());
        }
        for (row, pods) in rows {
            table.push(cells(&row, &pods, now, width));
        }
    }
    if !values.iter().any(stands_out) {
        table.hide(MARK_COLUMN);
    }
    if values
        .iter()
        .all(|value| value.fresh || value.read_at.is_none())
    {
        table.hide(AGE_COLUMN);
    }
    if freshness.is_forbidden {
        footer += "These are the last readings. To have them read anew, you need the right to create Generics.\n";
    }
    let text = table.render(Screen::of_stdout());
    if footer.is_empty() {
        return text;
    }
    format!("{text}\n{footer}")
}

/// The usual value comes first. A pod that has lost its Generic's value comes next, so that it is never left out.
fn group<'a>(
    values: &'a [PodValue<'a>],
    freshness: &Freshness,
) -> Vec<(Row<'a>, Vec<&'a PodValue<'a>>)> {
    let mut pods_by_row = BTreeMap::<Row, Vec<&PodValue>>::new();
    for value in values {
        let row = Row {
            stands_out: stands_out(value),
            value: value.value.as_deref(),
            original: value.original.as_deref(),
            generic: value.generic.as_deref(),
            is_fresh: value.fresh,
            note: note(value, freshness),
        };
        pods_by_row.entry(row).or_default().push(value);
    }
    let mut rows = Vec::from_iter(pods_by_row);
    rows.sort_by_key(|(_, pods)| Reverse(pods.len()));
    if let Some(others) = rows.get_mut(1..) {
        others.sort_by_key(|(row, pods)| (!pods[0].differs_from_generic, !row.stands_out));
    }
    rows
}

fn stands_out(value: &PodValue) -> bool {
    value.differs_from_generic || value.differs_from_other_pods
}

fn note(value: &PodValue, freshness: &Freshness) -> String {
    let mut notes = Vec::new();
    if freshness.is_silent(value.pod, value.service) {
        notes.push("no answer: its sidecar is down or busy".to_owned());
    }
    if value.differs_from_generic {
        notes.push(match value.set {
            Some(set) => format!("differs from its Generic, which set {}", quoted(set)),
            None => "differs from its Generic".to_owned(),
        });
    }
    if value.differs_from_other_pods {
        notes.push("differs from other pods".to_owned());
    }
    notes.extend(value.owner_change.as_ref().and_then(describe_owner_change));
    match (&value.written, &value.message, &value.file) {
        (Some(written), ..) => notes.push(format!(
            "the sidecar wrote {}; not read from the program",
            quoted(written)
        )),
        (None, Some(message), _) => notes.push(abridged(message)),
        (None, None, Some(file)) => notes.push(format!("read from {file}")),
        (None, None, None) => {}
    }
    notes.join("; ")
}

fn cells(row: &Row, pods: &[&PodValue], now: Timestamp, width: Width) -> [Cell; 9] {
    let value_cell = |value: Option<&str>, absent| match value {
        Some("") => Cell::new("\"\""),
        Some(value) => width.fit(value, MAX_VALUE_WIDTH),
        None => Cell::new(absent),
    };
    let age = match pods.iter().filter_map(|value| value.read_at).min() {
        Some(_) if row.is_fresh => "now".to_owned(),
        Some(oldest) => format!("{} ago", time_between(oldest, now)),
        None => "-".to_owned(),
    };
    let names: Vec<&str> = pods.iter().map(|value| value.pod).collect();
    [
        Cell::state(if row.stands_out { "!" } else { "" }),
        Cell::new(pods[0].service),
        Cell::new(pods[0].parameter),
        value_cell(row.value, UNKNOWN),
        value_cell(
            row.original,
            if row.generic.is_some() { UNKNOWN } else { "-" },
        ),
        Cell::new(row.generic.unwrap_or("-")),
        Cell::new(width.list(&names)),
        Cell::new(age),
        width.fit(&row.note, MAX_NOTE_WIDTH),
    ]
}
