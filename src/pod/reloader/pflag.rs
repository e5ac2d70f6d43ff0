//! The types of Reloader's flags that clap does not have.

use std::str::FromStr;

use clap::{Arg, ArgAction};
use configurator_util::{
    go::{CsvError, parse_bool, split_csv},
    text::quoted,
};
use tracing::warn;

/// Lets a switch take a value as well: `--flag=true`.
pub fn accept_switch_value(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .value_name("BOOL")
        .value_parser(parse_bool)
        .default_value("false")
        .hide_default_value(true)
        .default_missing_value("true")
}

/// Reads a switch that Reloader declares as a string, so that no value stops its start. Warns of one that is neither
/// true nor false.
pub fn lenient_switch(value: Option<&str>, flag: &str) -> bool {
    let Some(value) = value.filter(|value| !value.is_empty()) else {
        return false;
    };
    parse_bool(value).unwrap_or_else(|error| {
        warn!("{flag}: {} counts as false; {error}", quoted(value));
        false
    })
}

/// One use of a list flag.
#[derive(Clone)]
pub struct CsvList(Vec<String>);

impl FromStr for CsvList {
    type Err = CsvError;

    fn from_str(line: &str) -> Result<Self, CsvError> {
        split_csv(line).map(Self)
    }
}

/// The items of all the uses of a list flag, trimmed. Empty ones are left out.
pub fn list_items(lists: &[CsvList]) -> Vec<&str> {
    let fields = lists.iter().flat_map(|list| &list.0);
    fields
        .map(|field| field.trim())
        .filter(|item| !item.is_empty())
        .collect()
}
