//! `check` and `plan` on every config that the project ships, with every parameter set.

use std::{fs, path::PathBuf};

use crate::support::{Folder, finish, generic, repository, wrapped};

/// A value for each parameter of a shipped config. A family's member is named with its key.
const SAMPLES: &[(&str, &str)] = &[
    ("alternative_configs.trace", "true"),
    ("default_pool_size", "30"),
    ("drain.app/web-3", "true"),
    ("general_log", "ON"),
    ("idle_in_transaction_session_timeout", "1min"),
    ("lock_timeout", "5s"),
    ("log_level", "debug"),
    ("log_min_duration_statement", "250ms"),
    ("log_statement", "ddl"),
    ("logger.com.example", "DEBUG"),
    ("long_query_time", "0.5"),
    ("maintenance", "true"),
    ("maintenance_message", "Back soon"),
    ("max_client_conn", "500"),
    ("max_connections", "500"),
    ("max_db_connections", "50"),
    ("maxconn", "500"),
    ("maxmemory", "512mb"),
    ("maxmemory_policy", "allkeys-lru"),
    ("min_pool_size", "2"),
    ("pool_mode", "transaction"),
    ("rate_limit", "10"),
    ("reserve_pool_size", "5"),
    ("slow_query_log", "ON"),
    ("slowlog_micros", "0"),
    ("statement_timeout", "30s"),
    ("work_mem", "64MB"),
];

fn shipped_configs() -> Vec<PathBuf> {
    let entries = |folder: &str| {
        fs::read_dir(repository(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let recipes = entries("config").filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "yaml")
    });
    let examples = entries("examples")
        .map(|example| example.join("config.yaml"))
        .filter(|path| path.exists());
    recipes.chain(examples).collect()
}

/// Runs with limits on memory and time, so that a command that never ends fails the test and not the machine.
fn run_limited(folder: &Folder, arguments: &[&str]) -> String {
    let limits = [
        "sh",
        "-c",
        "ulimit -v 1000000 && exec timeout 30 \"$@\"",
        "sh",
    ];
    finish(
        &mut wrapped(&limits, folder.configurator().args(arguments)),
        "",
    )
    .ok()
}

fn sample_for(service: &str, parameter: &str) -> (&'static str, &'static str) {
    // Its loggers and levels are not spelled as Java's are.
    if service == "envoy" && parameter == "logger.*" {
        return ("logger.http", "debug");
    }
    let fits = |name: &str| match parameter.strip_suffix('*') {
        Some(family) => name.starts_with(family),
        None => name == parameter,
    };
    *SAMPLES
        .iter()
        .find(|(name, _)| fits(name))
        .unwrap_or_else(|| panic!("add a value for {parameter} to SAMPLES"))
}

#[test]
fn every_shipped_config_is_checked_and_planned_with_every_parameter_set() {
    let configs = shipped_configs();
    assert!(configs.len() >= 10, "{configs:?}");
    for config in configs {
        let folder = Folder::new();
        let config = config.to_str().unwrap();
        let listing = run_limited(&folder, &["check", config]);
        let service = listing
            .lines()
            .find_map(|line| line.strip_prefix("service "))
            .unwrap();

        let mut everything = generic("everything").service(service);
        for line in listing
            .lines()
            .filter_map(|line| line.strip_prefix("  parameter "))
        {
            let (parameter, _) = line.split_once(": ").unwrap();
            let (name, value) = sample_for(service, parameter);
            everything = everything.set(name, value);
        }
        folder.write("generics.yaml", everything.to_string());

        let plan = run_limited(
            &folder,
            &["plan", "--config", config, "--generics", "generics.yaml"],
        );
        let (_, caveat) = plan.split_once("generic everything: Applied").expect(&plan);
        // The older form has no key for a boolean's original value.
        let is_older_form = config.ends_with("examples/s6/config.yaml");
        assert_eq!(caveat != "\n", is_older_form, "{config}: {plan}");
    }
}

#[test]
fn each_listed_recipe_is_a_config_both_by_name_and_as_printed() {
    let folder = Folder::new();
    let listing = run_limited(&folder, &["recipes"]);
    assert!(listing.lines().count() >= 12, "{listing}");
    for line in listing.lines() {
        let (name, _summary) = line.split_once(' ').unwrap();
        folder.write("named.yaml", format!("recipe: {name}"));
        folder.write("printed.yaml", run_limited(&folder, &["recipes", name]));

        // Other tests start and stop processes that match.
        let [named, printed] = ["named.yaml", "printed.yaml"].map(|config| {
            let summary = run_limited(&folder, &["check", config]);
            let lines = summary.lines().filter(|line| !line.contains("process:"));
            lines.collect::<Vec<_>>().join("\n")
        });
        assert!(named.starts_with("service "), "{named}");
        assert_eq!(named, printed);
    }
}

#[test]
fn an_unknown_recipe_gets_a_suggestion() {
    let folder = Folder::new();

    let error = finish(folder.configurator().args(["recipes", "ngnix"]), "").failed();

    assert_eq!(
        error,
        "error: unknown recipe `ngnix`; did you mean `nginx`?\n"
    );
}

#[test]
fn a_file_that_reads_a_removed_parameter_gets_its_default() {
    let folder = Folder::new();
    folder.write(
        "config.yaml",
        "recipe: nginx\nremove: [log_level, maintenance_message]",
    );
    let maintenance = generic("g").service("nginx").set("maintenance", true);
    folder.write("generics.yaml", maintenance.to_string());

    let plan = run_limited(
        &folder,
        &["plan", "--config=config.yaml", "--generics=generics.yaml"],
    );

    assert!(plan.contains("# log_level=\n"), "{plan}");
    assert!(plan.contains("return 503 \"Down for maintenance"), "{plan}");
}

#[test]
fn plan_ends_on_a_parameter_that_has_get_and_no_default() {
    let folder = Folder::new();
    folder.write(
        "config.yaml",
        "service: app\nparameters:\n  p: {type: string, get: 'echo 1', set: 'true'}",
    );
    folder.write("generics.yaml", generic("g").set("p", "x").to_string());

    let plan = run_limited(
        &folder,
        &["plan", "--config=config.yaml", "--generics=generics.yaml"],
    );

    assert_eq!(
        plan,
        "service app\nget of p: echo 1\nset of p: true\n\ngeneric g: Applied\n"
    );
}
