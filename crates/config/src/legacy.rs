//! Reads the config of devopsext/configurator. Whatever that tool ignores is only a warning here.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{ParameterSchema, parameter::Domain};
use configurator_util::{
    go::{Alphabet, translate_regex},
    text::suggest,
    yaml::{At, ConfigError},
};
use serde::Deserialize;

use crate::{
    Absence, Action, Control, Form, Hook, Matcher, Parameter, Reapply, Service, Template,
    service::Search,
    shape::{Shape, Text},
    validate,
    validate::{DEFAULT_INTERPRETER, DEFAULT_TIMEOUT},
};

// A key under `parameters` is a parameter's name, a dot, and one of these.
const INTERPRETER: &str = "interpreter";
const ENABLE: &str = "enableCommand";
const DISABLE: &str = "disableCommand";
const RELOAD: &str = "reloadCommand";

/// Any YAML, so that no stray key can fail the parse.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Node(At<Shape<Node, BTreeMap<String, Node>>>);

impl Node {
    /// Returns `None` for what is empty or not a scalar.
    fn text(&self) -> Option<Text> {
        match &self.0.value {
            Shape::Scalar(text) if !text.0.trim().is_empty() => Some(At {
                value: text.clone(),
                line: self.0.line,
            }),
            _ => None,
        }
    }

    fn as_map(&self) -> Option<&BTreeMap<String, Node>> {
        match &self.0.value {
            Shape::Map(map) => Some(map),
            _ => None,
        }
    }
}

/// What the entries of one name add up to. A service may be listed more than once.
struct LegacyService {
    line: usize,
    process: Option<Matcher>,
    parameters: BTreeMap<String, ParameterCommands>,
}

/// The commands of one parameter, from each entry that has it.
#[derive(Default)]
struct ParameterCommands {
    line: usize,
    enable: Vec<Action>,
    disable: Vec<Action>,
    reload: Vec<Action>,
}

/// The keys of one parameter in one entry, by their suffix.
type ParameterKeys<'a> = BTreeMap<&'a str, Text>;

pub fn services(entries: &[Node], warnings: &mut Vec<ConfigError>) -> Vec<At<Service>> {
    let mut by_name = BTreeMap::new();
    for entry in entries {
        read_entry(entry, &mut by_name, warnings);
    }
    by_name
        .into_iter()
        .map(|(name, service)| service.build(name, warnings))
        .collect()
}

fn read_entry(
    entry: &Node,
    services: &mut BTreeMap<String, LegacyService>,
    warnings: &mut Vec<ConfigError>,
) {
    let [pid_finder, config] = fields(Some(entry), ["pid_finder", "config"], warnings);
    let finder_keys = [
        "supervised_service_name",
        "service_pattern",
        "parent_pattern",
    ];
    let [name, pattern, parent_pattern] = fields(pid_finder, finder_keys, warnings);
    let [_, parameters] = fields(config, ["standard_config", "parameters"], warnings);
    let Some(name) = name.and_then(Node::text) else {
        let message = "this entry has no pid_finder.supervised_service_name";
        warnings.push(entry.0.error(message));
        return;
    };
    // A bad pattern need not stop the start, since the commands run without a process anyway.
    let process = read_matcher(pattern, parent_pattern).unwrap_or_else(|mut error| {
        error
            .message
            .push_str("; the service runs without looking for its process");
        warnings.push(error);
        None
    });
    let service = services.entry(name.value.0).or_insert(LegacyService {
        line: name.line,
        process,
        parameters: BTreeMap::new(),
    });
    for (name, keys) in read_parameters(parameters, warnings) {
        let commands = service.parameters.entry(name.to_owned()).or_default();
        commands.add(keys);
    }
}

/// The values of `keys` in a mapping. Each other key is a warning.
fn fields<'a, const N: usize>(
    node: Option<&'a Node>,
    keys: [&str; N],
    warnings: &mut Vec<ConfigError>,
) -> [Option<&'a Node>; N] {
    let Some(map) = node.and_then(Node::as_map) else {
        return [None; N];
    };
    for (key, value) in map {
        if !keys.contains(&key.as_str()) {
            warnings.push(unused_key(key, value, &suggest(key, keys)));
        }
    }
    keys.map(|key| map.get(key))
}

fn unused_key(key: &str, value: &Node, hint: &str) -> ConfigError {
    value
        .0
        .error(format!("the key `{key}` is not used; {hint}"))
}

fn read_matcher(
    name: Option<&Node>,
    parent: Option<&Node>,
) -> Result<Option<Matcher>, ConfigError> {
    let matcher = Matcher {
        name: read_pattern(name)?,
        parent: read_pattern(parent)?,
        ..Matcher::default()
    };
    if matcher == Matcher::default() {
        return Ok(None);
    }
    Ok(Some(matcher))
}

fn read_pattern(node: Option<&Node>) -> Result<Option<Search>, ConfigError> {
    let Some(text) = node.and_then(Node::text) else {
        return Ok(None);
    };
    let translated = translate_regex(text.as_str(), Alphabet::Unicode);
    Search::try_from(translated)
        // It may be written in the regex crate's syntax.
        .or_else(|_| Search::try_from(text.as_str().to_owned()))
        .map(Some)
        .map_err(|error| validate::bad_regex(&text, &error))
}

fn read_parameters<'a>(
    node: Option<&'a Node>,
    warnings: &mut Vec<ConfigError>,
) -> BTreeMap<&'a str, ParameterKeys<'a>> {
    const SUFFIXES: [&str; 4] = [INTERPRETER, ENABLE, DISABLE, RELOAD];

    let mut parameters: BTreeMap<&str, ParameterKeys> = BTreeMap::new();
    for (key, value) in node.and_then(Node::as_map).into_iter().flatten() {
        let (name, suffix) = key.rsplit_once('.').unwrap_or(("", key));
        if name.is_empty() || !SUFFIXES.contains(&suffix) {
            warnings.push(unused_key(key, value, &suggest(suffix, SUFFIXES)));
            continue;
        }
        let keys = parameters.entry(name).or_default();
        if let Some(text) = value.text() {
            keys.insert(suffix, text);
        }
    }
    parameters
}

impl LegacyService {
    fn build(self, name: String, warnings: &mut Vec<ConfigError>) -> At<Service> {
        let mut parameters = Vec::new();
        for (name, commands) in self.parameters {
            parameters.push(Arc::new(commands.build(name, warnings)));
        }
        let service = Service {
            name,
            process: self.process,
            absence: Absence::Proceed,
            parameters,
            ..Service::default()
        };
        At {
            value: service,
            line: self.line,
        }
    }
}

impl ParameterCommands {
    fn add(&mut self, keys: ParameterKeys) {
        // That tool splits the interpreter at each space, so a quote in it is just a character.
        let interpreter: Vec<String> = match keys.get(INTERPRETER) {
            Some(text) => text.as_str().split_whitespace().map(String::from).collect(),
            None => DEFAULT_INTERPRETER.map(String::from).into(),
        };
        let commands = [
            (RELOAD, &mut self.reload),
            (DISABLE, &mut self.disable),
            (ENABLE, &mut self.enable),
        ];
        for (suffix, actions) in commands {
            if let Some(command) = keys.get(suffix) {
                let form = Form::Shell {
                    interpreter: interpreter.clone(),
                    text: Template::verbatim(command.as_str()),
                };
                actions.push(Action::new(form, DEFAULT_TIMEOUT));
                self.line = command.line;
            }
        }
    }

    fn build(self, name: String, warnings: &mut Vec<ConfigError>) -> Parameter {
        for (suffix, actions) in [
            (ENABLE, &self.enable),
            (DISABLE, &self.disable),
            (RELOAD, &self.reload),
        ] {
            if actions.is_empty() {
                let message = format!("`{name}` has no {suffix}");
                warnings.push(ConfigError::on_line(self.line, message));
            }
        }
        Parameter {
            schema: ParameterSchema {
                name,
                domain: Domain::Boolean,
                key: None,
                default: None,
                max_ttl: None,
                description: String::new(),
            },
            control: Control::Switch {
                enable: in_sequence(self.enable),
                disable: in_sequence(self.disable),
                get: None,
            },
            effective: None,
            lasting: false,
            is_offered: false,
            members: Vec::new(),
            reload: in_sequence(self.reload).map_or(Hook::Nothing, Hook::Own),
            verify: Hook::Nothing,
            edit: None,
            reapply: Reapply::Never,
        }
    }
}

/// One action that runs all of `actions`, if there are any.
fn in_sequence(mut actions: Vec<Action>) -> Option<Arc<Action>> {
    if actions.len() <= 1 {
        return actions.pop().map(Arc::new);
    }
    let timeout = DEFAULT_TIMEOUT * actions.len() as u32;
    Some(Arc::new(Action::new(Form::Steps(actions), timeout)))
}
