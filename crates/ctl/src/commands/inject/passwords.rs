//! Gives the sidecar a password that the app's own variables and mounts do not lead to.

use regex::Regex;

use super::{
    manifest::{Node, map},
    paths::is_within,
    workload::{all_containers, declares, mount_path},
};

/// The Redis recipe tries this variable, and the file that it names with `_FILE`.
const VARIABLE: &str = "REQUIREPASS";
const OPTION: &str = "--requirepass";

/// With a line break between the arguments: the option and the next argument, or the next word of the same script.
pub const REQUIREPASS: &str =
    r#"--requirepass(\n[^\n]+|[ \t]+("[^"]*"|'[^']*'|\$\([^)]*\)|[^\s;&|]+))"#;
/// `$NAME` or `${NAME}`.
pub const SHELL_VARIABLE: &str = r"^\$(\w+|\{\w+\})$";
/// `$(cat PATH)` or `$(< PATH)`.
pub const SHELL_FILE: &str = r"^\$\((cat |<) */[\w./-]+\)$";
/// What the kubelet expands, or text in which a shell expands nothing.
pub const NO_SHELL_SYNTAX: &str = r#"^(\$\([\w.-]+\)|[^$`\\"']+)$"#;

/// Redis writes over its command line as it starts, so only the manifest tells what `--requirepass` was.
///
/// The kubelet expands `$(NAME)` in a variable as it does in an argument, so a Secret's value stays out of the manifest.
pub fn from_command_line(app: &Node) -> Option<Node> {
    // An empty argument counts, since `--requirepass ""` means no password.
    let words = app.get("command").items().iter();
    let words = words.chain(app.get("args").items());
    let arguments = Vec::from_iter(words.filter_map(Node::scalar)).join("\n");
    let found = Regex::new(REQUIREPASS).ok()?.find(&arguments)?;
    let rest = &found.as_str()[OPTION.len()..];
    let (name, value) = match rest.strip_prefix('\n') {
        Some(argument) => (VARIABLE.to_owned(), argument.to_owned()),
        None => from_script(unquoted(rest.trim()), app)?,
    };
    (!declares(app, &name)).then(|| map! {"name": name, "value": value})
}

/// `None` if only a run of the script would tell.
fn from_script(word: &str, app: &Node) -> Option<(String, String)> {
    let is = |pattern| Regex::new(pattern).is_ok_and(|regex| regex.is_match(word));
    if is(SHELL_VARIABLE) {
        let name = word.trim_matches(['$', '{', '}']);
        let may_be_set = declares(app, name) || !app.get("envFrom").items().is_empty();
        may_be_set.then(|| (VARIABLE.to_owned(), format!("$({name})")))
    } else if is(SHELL_FILE) {
        let path = word[word.find('/')?..].trim_end_matches(')');
        Some((format!("{VARIABLE}_FILE"), path.to_owned()))
    } else if is(NO_SHELL_SYNTAX) {
        Some((VARIABLE.to_owned(), word.to_owned()))
    } else {
        None
    }
}

fn unquoted(word: &str) -> &str {
    let within = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or(within('\'')).unwrap_or(word)
}

/// The mounts that hold these files in other containers. Some charts show the password only to an init container.
pub fn mounts_of_others(files: &[String], spec: &Node, app: &Node) -> Vec<Node> {
    let app_mounts = app.get("volumeMounts").items().iter();
    let mut taken: Vec<String> = app_mounts.map(mount_path).collect();
    taken.push(configurator_api::TOKEN_PATH.to_owned());

    let mut borrowed = Vec::new();
    for mount in all_containers(spec).flat_map(|container| container.get("volumeMounts").items()) {
        let path = mount_path(mount);
        let holds_a_file = files.iter().any(|file| is_within(file, &path));
        let overlaps = |other: &String| is_within(other, &path) || is_within(&path, other);
        // The sidecar lacks that container's variables, and would not start with such an expression.
        if holds_a_file && !taken.iter().any(overlaps) && !mount.has("subPathExpr") {
            let mut mount = mount.clone();
            mount.set("readOnly", true);
            mount.remove("mountPropagation");
            borrowed.push(mount);
            taken.push(path);
        }
    }
    borrowed
}
