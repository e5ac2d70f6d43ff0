//! Tells from a pod's images and command lines which programs it runs.

use std::sync::LazyLock;

use configurator_config::{RECIPES, Recipe};
use regex::Regex;

use super::{
    java,
    manifest::Node,
    problem::Refusal,
    workload::{DEFAULT_CONTAINER, command_line},
};

/// They write the config of their nginx or HAProxy, and reload it whenever a route changes.
pub const INGRESS_CONTROLLERS: [(&str, &str); 2] = [
    (
        "nginx",
        "ingress-nginx/controller(-chroot)?|nginx(-plus)?-ingress(-controller)?",
    ),
    ("haproxy", "haproxy-ingress|haproxytech/kubernetes-ingress"),
];
/// The names of images that go with a server, and are none that a recipe is for.
const ACCESSORIES: &str =
    "[^/]*(exporter|operator|config-reloader|configmap-reload|sentinel|pgpool)";

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "ash"];
/// In a script, the name of a program comes after these.
const SHELL_WORDS: [&str; 10] = [
    "if", "then", "elif", "else", "while", "until", "do", "exec", "!", "{",
];
#[rustfmt::skip]
const SERVERS: [&str; 14] = [
    "envoy", "haproxy", "java", "mysqld", "mariadbd", "nginx", "openresty", "pgbouncer", "postgres", "prometheus",
    "redis-server", "redis-stack-server", "valkey-server", "docker-entrypoint.sh",
];
#[rustfmt::skip]
const CLIENTS: [&str; 21] = [
    "redis-cli", "redis-benchmark", "valkey-cli", "valkey-benchmark",
    "psql", "pg_dump", "pg_dumpall", "pg_restore", "pg_isready", "pg_receivewal", "pgbench",
    "mysql", "mysqladmin", "mysqldump", "mariadb", "mariadb-admin", "mariadb-dump",
    "promtool", "curl", "sleep", "tail",
];

/// What a pod does with a recipe's program.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Usage {
    Server,
    Sentinel,
    /// It has the image only for the tools in it.
    Client,
}

/// `None` if no container has the program's image.
pub fn usage(pod: &Node, recipe: &Recipe) -> Option<Usage> {
    let restart_policy = pod.at(&["spec", "restartPolicy"]).text();
    let runs_to_an_end = matches!(restart_policy, Some("Never" | "OnFailure"));
    let with_image = containers(pod).iter().filter(|it| has_image(it, recipe));
    with_image
        .map(|container| usage_in(container, runs_to_an_end))
        .min()
}

/// The container that runs the recipe's program. The label picks by the same rule, in templates/injection.yaml.
pub fn container_of<'a>(pod: &'a Node, recipe: &Recipe) -> Result<Option<&'a Node>, Refusal> {
    let mut found: Vec<&Node> = containers(pod).iter().collect();
    found.retain(|container| has_image(container, recipe) && !is_named_sentinel(container));

    let hints: [&dyn Fn(&&Node) -> bool; 3] = [
        &|container| Some(container.name()) == default_container(pod),
        &|container| is_image_of(container.name(), recipe),
        &|container| has_ports(container),
    ];
    for hint in hints {
        if found.iter().any(hint) {
            found.retain(hint);
        }
    }
    if found.len() > 1 {
        return Err(Refusal::SeveralServers {
            recipe: recipe.name,
            containers: found.iter().map(|it| it.name().to_owned()).collect(),
        });
    }
    Ok(found.pop())
}

/// The recipe for a container's program.
pub fn recipe_for(container: &Node) -> Option<&'static Recipe> {
    let for_java = || RECIPES.iter().find(|recipe| has_image(container, recipe));
    recipe_of(image(container)).or_else(for_java)
}

/// Orders the recipes that fit a pod. Java comes last, since it is often the app beside the server that is meant.
pub fn rank(pod: &Node, recipe: &Recipe) -> Option<(Usage, bool)> {
    Some((usage(pod, recipe)?, recipe.name == java::RECIPE))
}

/// The recipe for an image's program.
pub fn recipe_of(image: &str) -> Option<&'static Recipe> {
    static PATTERNS: LazyLock<Vec<(&Recipe, Regex)>> = LazyLock::new(|| {
        let compiled =
            |recipe: &'static Recipe| Some((recipe, Regex::new(&recipe.image_pattern()?).ok()?));
        RECIPES.iter().filter_map(compiled).collect()
    });
    let (recipe, _) = PATTERNS.iter().find(|(_, regex)| regex.is_match(image))?;
    Some(recipe)
}

/// The pod's ingress controller, and the name of the recipe for the proxy that it runs.
pub fn ingress_controller(pod: &Node) -> Option<(&Node, &'static str)> {
    for container in containers(pod) {
        for (recipe, names) in INGRESS_CONTROLLERS {
            if is_named(image(container), names) {
                return Some((container, recipe));
            }
        }
    }
    None
}

/// Whether every image is a recipe's or an accessory, so that none can hold a program of the user's own.
pub fn has_only_known_images(pod: &Node) -> bool {
    let is_known = |image: &str| recipe_of(image).is_some() || is_named(image, ACCESSORIES);
    !containers(pod).is_empty() && containers(pod).iter().map(image).all(is_known)
}

pub fn containers(pod: &Node) -> &[Node] {
    pod.at(&["spec", "containers"]).items()
}

/// The name of the container that `kubectl logs` takes, if an annotation gives it.
pub fn default_container(pod: &Node) -> Option<&str> {
    pod.at(&["metadata", "annotations", DEFAULT_CONTAINER])
        .text()
}

pub fn image(container: &Node) -> &str {
    container.get("image").text().unwrap_or_default()
}

fn has_image(container: &Node, recipe: &Recipe) -> bool {
    if recipe.name == java::RECIPE {
        return java::is_run_by(container);
    }
    is_image_of(image(container), recipe)
}

fn is_image_of(image: &str, recipe: &Recipe) -> bool {
    recipe_of(image).is_some_and(|found| found.name == recipe.name)
}

fn is_named(image: &str, names: &str) -> bool {
    Regex::new(&Recipe::pattern_for(names)).is_ok_and(|regex| regex.is_match(image))
}

fn is_named_sentinel(container: &Node) -> bool {
    container.name().contains("sentinel")
}

fn has_ports(container: &Node) -> bool {
    !container.get("ports").items().is_empty()
}

fn usage_in(container: &Node, runs_to_an_end: bool) -> Usage {
    let words = command_line(container);
    let programs = started_programs(&words);
    let starts_sentinel = programs.iter().any(|name| name.ends_with("-sentinel"));
    if is_named_sentinel(container) || starts_sentinel || words.contains(&"--sentinel") {
        return Usage::Sentinel;
    }
    if programs.is_empty() || programs.iter().any(|name| SERVERS.contains(name)) {
        return Usage::Server;
    }
    let may_start_server =
        has_ports(container) || programs.iter().any(|name| name.ends_with(".sh"));
    let starts_client = programs.iter().any(|name| CLIENTS.contains(name));
    if runs_to_an_end || (starts_client && !may_start_server) {
        Usage::Client
    } else {
        Usage::Server
    }
}

/// The names of the programs that a command line starts. None if it only has flags for the image's own.
fn started_programs<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let file_name = |path: &'a str| path.rsplit('/').next().unwrap_or(path);
    let Some(first) = words.first().filter(|word| !word.starts_with('-')) else {
        return Vec::new();
    };
    let mut programs = vec![file_name(first)];
    if SHELLS.contains(&file_name(first)) {
        let scripts = words[1..].iter().filter(|word| !word.starts_with('-'));
        for command in scripts.flat_map(|script| script.split([';', '&', '|', '\n', '('])) {
            let mut words = command.split_whitespace();
            let program = words.find(|word| !SHELL_WORDS.contains(word) && !word.contains('='));
            programs.extend(program.map(file_name));
        }
    }
    programs
}
