//! Sets each setting that a program offers to another value, and undoes it.

use std::collections::BTreeMap;

use configurator_api::{ParameterSchema, Scalar, offer::Catalog, parameter::Domain, spelling};
use serde_json::{Value, json};

use crate::support::{TestPod, eventually, eventually_eq, generic};

/// So many take a small part of the time for which a test waits.
const SETTINGS_PER_GENERIC: usize = 16;

pub type Values = BTreeMap<String, String>;

pub struct Sweep<'a> {
    pub pod: &'a TestPod,
    pub service: &'a str,
    /// Asks the program itself for its whole configuration.
    pub read: &'a dyn Fn() -> Values,
    /// `NAME=VALUE`, for the settings whose type and range do not tell a value that the program takes.
    pub given: &'a str,
}

impl Sweep<'_> {
    /// Calls `while_set` after each change. Gives the names of all that operators may set.
    pub fn run(&self, while_set: impl Fn()) -> Vec<String> {
        let offered = self.catalog().parameters;
        let before = (self.read)();
        for settings in offered.chunks(SETTINGS_PER_GENERIC) {
            let mut values = Vec::new();
            for setting in settings {
                let value = self.other_value(setting, &before[&setting.name]);
                values.push((setting.name.as_str(), value));
            }
            self.set(&values);
            eventually_eq(|| self.not_in_effect(&values), [""; 0]);
            while_set();
            self.undo();
        }
        self.expect_values(&before);

        let report = self.pod.report();
        let declared = report["services"][0]["parameters"].as_array().unwrap();
        let declared = declared.iter().map(|it| it["name"].as_str().unwrap());
        let offered = offered.iter().map(|setting| setting.name.as_str());
        declared.chain(offered).map(str::to_owned).collect()
    }

    /// For values under which a careless command would no longer get through.
    pub fn set_and_undo(&self, pairs: &str) {
        let before = (self.read)();
        self.set(&Vec::from_iter(split_pairs(pairs)));
        self.undo();
        self.expect_values(&before);
    }

    #[track_caller]
    pub fn expect_refusal(&self, pair: &str, state: &str, words: &str) {
        self.apply(&Vec::from_iter(split_pairs(pair)));
        let message = self.pod.expect_state("sweep", state);
        assert!(message.contains(words), "{message}");
        self.undo();
    }

    pub fn expect_values(&self, expected: &Values) {
        let differences = || {
            let mut values = (self.read)();
            values.retain(|name, value| expected.get(name) != Some(value));
            values
        };
        eventually_eq(differences, Values::new());
    }

    fn catalog(&self) -> Catalog {
        let mut found = None;
        eventually("the catalog", || {
            let reports = self.pod.namespace.get("configreports");
            let mut reports = reports["items"].as_array().unwrap().iter();
            let text = reports.find_map(|it| it["report"]["catalogs"][0].as_str());
            found = text.map(|text| serde_json::from_str(text).unwrap());
            found.is_some()
        });
        found.unwrap()
    }

    fn apply(&self, values: &[(&str, String)]) {
        let mut change = generic("sweep").service(self.service);
        for (name, value) in values {
            change = change.set(name, Value::from(value.as_str()));
        }
        // kubectl would take longer than the change itself.
        let object = change.to_string().parse().unwrap();
        self.pod.namespace.create("generics", object);
    }

    fn set(&self, values: &[(&str, String)]) {
        self.apply(values);
        self.pod.expect_state("sweep", "Applied");
    }

    fn undo(&self) {
        let namespace = &self.pod.namespace;
        let path = namespace.path("generics/sweep");
        namespace.cluster.call("DELETE", &path, &json!({})).unwrap();
        self.pod.expect_undone("sweep");
    }

    fn not_in_effect(&self, values: &[(&str, String)]) -> Vec<String> {
        let found = (self.read)();
        let mut wrong = Vec::new();
        for (name, value) in values {
            if !spelling::is_same(value, &found[*name]) {
                wrong.push(format!("{name} is {}, not {value}", found[*name]));
            }
        }
        wrong
    }

    fn other_value(&self, setting: &ParameterSchema, own: &str) -> String {
        let mut given = split_pairs(self.given);
        if let Some((_, value)) = given.find(|(name, _)| *name == setting.name) {
            return value;
        }
        let fits = |value: &String| {
            let is_valid = setting.domain.accept(&Scalar::Text(value.clone())).is_ok();
            is_valid && !spelling::is_same(value, own)
        };
        let found = candidates(&setting.domain, own).into_iter().find(fits);
        found.unwrap_or_else(|| panic!("{} needs another value than {own}", setting.name))
    }
}

/// The next choices, or else numbers that are multiples of any block size, and too large for a timeout to end a test.
fn candidates(domain: &Domain, own: &str) -> Vec<String> {
    if let Domain::Enum { values } = domain {
        let later = values.iter().skip_while(|choice| *choice != own);
        return later.chain(values).cloned().collect();
    }
    let numbers = match own.parse::<f64>() {
        Ok(number) if number > 1e15 => vec![1_073_741_824.0],
        Ok(number) if number > 0.0 => vec![number * 2.0, number / 2.0, number - 1.0],
        Ok(_) => vec![65536.0, 1.0],
        Err(_) => Vec::new(),
    };
    numbers.iter().map(f64::to_string).collect()
}

fn split_pairs(text: &str) -> impl Iterator<Item = (&str, String)> {
    let pairs = text.split_whitespace();
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name, value.to_owned()))
}

/// Of lines that have a name, the separator and a value.
pub fn values_in(lines: &str, separator: char) -> Values {
    let pairs = lines.lines().filter_map(|line| line.split_once(separator));
    let pairs = pairs.map(|(name, value)| (name.to_owned(), value.to_owned()));
    pairs.collect()
}
