//! A service as it is written. These comments are what editors show, by way of the JSON Schema.

use std::collections::BTreeMap;

use configurator_util::yaml::At;
#[cfg(test)]
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    service::{DriftAction, Reapply},
    shape::{OneOrMany, Shape, Text, Typed},
};

/// One service: which parameters it has, and how each is set.
#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The service's name, which a Generic gives in `spec.service`. The default is the recipe's name for it.
    #[serde(default)]
    pub service: Text,
    /// A built-in config that this one starts from. `configurator recipes` lists them.
    pub recipe: Option<Text>,
    /// The recipe's settings, such as `port`.
    pub with: Option<At<BTreeMap<String, Text>>>,
    /// Parameters of the recipe to leave out, so that operators cannot set them.
    pub remove: Option<At<Vec<Text>>>,
    /// How to find the service's process.
    pub process: Option<At<Process>>,
    /// The program that runs a command written as text. The default is `sh -c`.
    pub interpreter: Option<Text>,
    /// Shell code that the interpreter reads before each command. An item such as `app.sh` names a built-in file.
    pub functions: Option<Vec<Text>>,
    /// How long each action may take. The default is `30s`.
    pub timeout: Option<Text>,
    /// The minimum time between two changes. The first change is not delayed.
    pub debounce: Option<Text>,
    /// The longest time for which a Generic may set any of its parameters, such as `4h`. By default there is no limit.
    #[serde(rename = "maxTTL")]
    pub max_ttl: Option<Text>,
    /// Environment variables for commands. Each value is a template.
    pub env: Option<BTreeMap<String, Text>>,
    /// What operators may set. A name that ends in `.*`, such as `logger.*`, declares a family of parameters.
    pub parameters: Option<BTreeMap<String, At<Option<Parameter>>>>,
    /// Which of the program's own settings operators may set too: `all`, or a list of names and patterns such as `log_*`.
    pub offer: Option<At<OneOrMany<Typed>>>,
    /// How to ask the program for its settings, and how to set one, for `offer`.
    pub settings: Option<At<Settings>>,
    /// Objects and local paths that templates and files are made from.
    pub sources: Option<BTreeMap<String, At<Source>>>,
    /// Files to write, each atomically.
    pub files: Option<Vec<At<File>>>,
    /// Tests a change before the reload. If it fails, the change is rolled back.
    pub check: Option<At<Action>>,
    /// Makes the process load a change.
    pub reload: Option<At<Action>>,
    /// Confirms that a change took effect. It is repeated until it passes or times out.
    pub verify: Option<At<Action>>,
    /// Detects drift: something else changing what the sidecar set. Off by default.
    pub drift: Option<At<Drift>>,
    /// A folder on the app's persistent volume for a copy of the journal. Set it if changed values outlive the pod.
    pub journal: Option<Text>,
    /// A regex for the paths of the app's read-only mounts in which commands change a file. `inject` has them copied.
    pub editable: Option<Text>,
    /// Where `inject` mounts an empty file for commands to fill, if the app cannot write to its image.
    pub placeholder: Option<Text>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Drift {
    /// The time between two checks. The default is `30s`.
    pub every: Option<Text>,
    /// What to do about drift. The default is `report`.
    pub action: Option<DriftAction>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Prints a line for each setting: its name, and then fields such as `type=integer` and `value=8`, with tabs between them.
    pub list: Option<At<Action>>,
    /// How any one of them is read and set. It takes the keys of a parameter, but for those that the list gives.
    pub each: Option<At<Parameter>>,
    /// For each reason, the names and patterns that are offered only by their exact name.
    pub withhold: Option<BTreeMap<String, Vec<Text>>>,
    /// For a setting that a declared parameter sets under another name, that name.
    pub aliases: Option<BTreeMap<String, Text>>,
}

/// One key of an existing file.
#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Edit {
    /// The file to edit.
    pub path: Text,
    /// A file that is only read. The sidecar keeps `path` equal to it, with the keys that are set on top.
    pub from: Option<Text>,
    /// The file's format. `ini` and `kv` (`key = value` or `key value` lines) are for programs that have no format here.
    #[cfg_attr(test, schemars(extend("enum" = <crate::formats::Format as strum::VariantNames>::VARIANTS)))]
    pub format: Text,
    /// The key to set, as a dotted path or a list of its parts.
    pub key: At<OneOrMany<Typed>>,
    /// Overwrites the file instead of replacing it. This works with a `subPath` mount, but is not atomic.
    pub in_place: Option<bool>,
}

/// Regexes that find the process. All that are given must match.
#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Process {
    /// A regex for the name of the process.
    pub name: Option<Text>,
    /// A regex for its command line, with the arguments joined by spaces.
    pub cmdline: Option<Text>,
    /// A regex for the name of its parent process.
    pub parent: Option<Text>,
    /// A regex for the command lines of processes to leave out.
    pub exclude: Option<Text>,
    /// Whether actions also run while no process matches.
    pub optional: Option<At<bool>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    /// The type of the value. The default is `boolean`.
    #[cfg_attr(test, schemars(extend("enum" = ["boolean", "integer", "enum", "string"])))]
    pub r#type: Option<Text>,
    /// Shown to operators by `configurator knobs`.
    pub description: Option<Text>,
    /// Its value while no Generic sets it.
    pub default: Option<Text>,
    /// The longest time for which a Generic may set it. It overrides the service's `maxTTL`, and `none` lifts that.
    #[serde(rename = "maxTTL")]
    pub max_ttl: Option<Text>,
    /// The choices of an enum.
    pub values: Option<At<Vec<Typed>>>,
    /// The minimum of an integer.
    pub min: Option<At<i64>>,
    /// The maximum of an integer.
    pub max: Option<At<i64>>,
    /// A regex that the whole string must match. Without it, only plain text is accepted.
    pub pattern: Option<Text>,
    /// For a family: a regex that the whole key must match. Without it, only plain text is accepted.
    pub key: Option<Text>,
    /// For a family: keys that the program always has. They are read even while none is set.
    pub members: Option<At<Vec<Text>>>,
    /// Turns a boolean on.
    pub enable: Option<At<Action>>,
    /// Turns a boolean off.
    pub disable: Option<At<Action>>,
    /// Sets the parameter to `{{ value }}`.
    pub set: Option<At<Action>>,
    /// Prints the current value, which an undo restores. With `match`, the first capture group is the value.
    pub get: Option<At<Action>>,
    /// Prints the value that the running program uses, if that is not what `get` prints or there is no `get`.
    pub effective: Option<At<Action>>,
    /// Undoes `set`, for a parameter that has neither `get` nor `default`.
    pub unset: Option<At<Action>>,
    /// Sets one key of an existing file, instead of running an action. An undo restores the key's original text.
    pub edit: Option<At<Edit>>,
    /// Overrides the service's `interpreter`.
    pub interpreter: Option<Text>,
    /// Overrides the service's `reload`. `false` turns it off.
    pub reload: Option<At<Action>>,
    /// Overrides the service's `verify`. `false` turns it off.
    pub verify: Option<At<Action>>,
    /// When to run its action again with the same value. The default is `never` if it has a reload, otherwise `restart`.
    pub reapply: Option<At<Reapply>>,
    /// Whether the program may save a value that is set again after a restart. Its original is then kept on the app's volume.
    pub lasting: Option<bool>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    /// The object's API version. The default is `v1`.
    pub api_version: Option<Text>,
    /// The object's kind, such as `ConfigMap` or `Secret`.
    pub kind: Option<Text>,
    /// The name of one object. Give either this or `selector`.
    pub name: Option<Text>,
    /// A label selector, as for `kubectl -l`.
    pub selector: Option<Text>,
    /// The namespaces to read: `all`, or a list. The default is the pod's own.
    pub namespaces: Option<At<OneOrMany<Typed>>>,
    /// A local file or folder to read, instead of objects in the cluster.
    pub path: Option<Text>,
    /// Whether to continue without the source when it does not exist.
    pub optional: Option<At<bool>>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct File {
    /// The file to write. With `from`, the folder to write.
    pub path: Text,
    /// The permissions, in octal. The default is those of the file that is replaced, or `"0644"` for a new file.
    pub mode: Option<Text>,
    /// `UID:GID`, `UID` or `:GID`, as numbers. The default is the owner of the file that is replaced.
    pub owner: Option<Text>,
    /// Overwrites the file instead of replacing it. This works with a `subPath` mount, but is not atomic.
    pub in_place: Option<bool>,
    /// The file's content, as a template.
    pub template: Option<Text>,
    /// The name of a source. Each of its keys becomes a file.
    pub from: Option<Text>,
    /// With `from`: a template for each file's name. It can use `object` and `key`.
    pub name: Option<Text>,
}

/// Text for the interpreter, a program and its arguments, or a mapping.
pub type Action = Shape<Text, Box<Mapping>>;

#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema), schemars(rename = "Action"))]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// A command: text for the interpreter, or a list of a program and its arguments.
    pub run: Option<At<OneOrMany<Text>>>,
    /// A signal for the process, such as `HUP`.
    pub signal: Option<Text>,
    pub http: Option<Http>,
    pub socket: Option<Socket>,
    /// The path of a file, whose content is the output. A file that does not exist counts as empty.
    pub read: Option<Text>,
    /// Restarts the child, under `configurator exec`.
    pub restart: Option<bool>,
    /// Several actions, in order.
    pub steps: Option<Vec<At<Action>>>,
    /// Overrides the service's `timeout`.
    pub timeout: Option<Text>,
    /// A regex that the output must contain.
    pub r#match: Option<Text>,
}

/// An HTTP request.
#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Http {
    /// An `http://` or `https://` URL, as a template.
    pub url: Text,
    /// The HTTP method. The default is GET, or POST with a body.
    pub method: Option<Text>,
    /// The request's headers. Each value is a template.
    pub headers: Option<BTreeMap<String, Text>>,
    /// The user for basic authentication. It overrides a `user:password@` in the URL.
    pub user: Option<Text>,
    /// The password for basic authentication.
    pub password: Option<Text>,
    /// The request's body, as a template.
    pub body: Option<Text>,
    /// The status to expect, or several. The default is any 2xx.
    pub status: Option<At<OneOrMany<Typed>>>,
    /// A PEM file with the certificates to trust.
    pub ca: Option<Text>,
    /// Skips the check of the server's certificate.
    pub insecure: Option<bool>,
}

/// Sends a line and reads the answer.
#[derive(Deserialize)]
#[cfg_attr(test, derive(JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Socket {
    /// The path of a Unix socket, or `host:port`.
    pub address: Text,
    /// The line to send, as a template.
    pub send: Text,
}

impl Service {
    pub fn functions(&self) -> &[Text] {
        self.functions.as_deref().unwrap_or_default()
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&String, &At<Option<Parameter>>)> {
        self.parameters.iter().flatten()
    }

    pub fn sources(&self) -> impl Iterator<Item = (&String, &At<Source>)> {
        self.sources.iter().flatten()
    }
}
