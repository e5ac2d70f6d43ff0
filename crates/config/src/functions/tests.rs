use std::{fs, process::Command, sync::Arc};

use super::*;
use crate::{Form, Role, Scope, Service, parse};

fn service(text: &str) -> Arc<Service> {
    let mut config = parse(text, Role::Sidecar).unwrap();
    assert_eq!(config.warnings, []);
    config.services.remove(0)
}

fn error_in(items: &str) -> String {
    let text = format!("service: s\nfunctions:\n  - app.sh\n  - {items}");
    format!("{:?}", parse(&text, Role::Sidecar).unwrap_err())
}

fn scope(service: &Arc<Service>) -> Scope {
    Scope {
        service: service.clone(),
        ..Scope::default()
    }
}

/// Runs the one action of the parameter `p` that is a command, and gives what it prints.
fn output_of_command(service: &Arc<Service>) -> String {
    let action = service.parameter("p").unwrap().actions().next().unwrap();
    let Form::Shell { interpreter, text } = &action.form else {
        panic!("{action:?} is not a command");
    };
    let output = Command::new(&interpreter[0])
        .args(&interpreter[1..])
        .arg(text.source())
        .envs(scope(service).command_env().unwrap())
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn parameter_that_runs(command: &str, more_keys: &str) -> String {
    format!(
        "parameters: {{p: {{default: false, enable: '{command}', disable: '{command}', {more_keys}}}}}"
    )
}

#[test]
fn each_file_under_config_functions_is_built_in() {
    let folder = configurator_util::testing::repository_path("config/functions");
    for entry in fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(resolve(&name).is_ok(), "{name}");
    }
}

#[test]
fn a_name_that_is_not_built_in_is_refused() {
    let table = [
        ("pasword.sh", "did you mean `passwords.sh`?"),
        ("passwords", "there is no built-in file"),
        ("/scripts/own.sh", "there is no built-in file"),
        (r#""a() { \0; }""#, "cannot hold a NUL"),
    ];
    for (item, words) in table {
        let error = error_in(item);
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn code_up_to_the_limit_runs_and_more_is_refused() {
    let code = |kib: usize| format!("'f() {{ echo ran; }} #{}'", "x".repeat(kib * 1024 - 32));
    let parameter = parameter_that_runs("f", "");
    let text = format!(
        "service: s\nfunctions: [{}]\n{parameter}",
        code(MAX_FUNCTIONS_KIB)
    );
    assert_eq!(output_of_command(&service(&text)), "ran\n");

    assert!(error_in(&code(MAX_FUNCTIONS_KIB)).contains("over its limit of 120 KiB"));
}

#[test]
fn code_is_no_template_and_a_command_gets_no_arguments() {
    let parameter = parameter_that_runs("f $#", "");
    let text =
        format!("service: s\nfunctions: ['f() {{ echo \"{{{{ x }}}}\" $1; }}']\n{parameter}");
    assert_eq!(output_of_command(&service(&text)), "{{ x }} 0\n");
}

#[test]
fn a_configs_function_replaces_the_recipes_also_within_the_recipes_others() {
    let parameter = parameter_that_runs("get_setting hz", "");
    let text =
        format!("recipe: redis\nfunctions: ['redis() {{ echo $3; echo own; }}']\n{parameter}");
    assert_eq!(output_of_command(&service(&text)), "own\n");
}

#[test]
fn a_parameters_own_interpreter_reads_them_if_it_is_a_shell() {
    let table = [
        ("bash -euc", "ran\n"),
        ("/usr/bin/env sh -c", "ran\n"),
        ("echo -c", "-c f\n"),
    ];
    for (interpreter, output) in table {
        let parameter = parameter_that_runs("f", &format!("interpreter: {interpreter}"));
        let text = format!("service: s\nfunctions: ['f() {{ echo ran; }}']\n{parameter}");
        assert_eq!(output_of_command(&service(&text)), output);
    }
}

#[test]
fn a_services_interpreter_that_cannot_read_them_is_warned_of() {
    let text = "service: s\nfunctions: [app.sh]\ninterpreter: python3 -c";
    let warnings = parse(text, Role::Sidecar).unwrap().warnings;
    assert!(format!("{warnings:?}").contains("does not read `functions`"));
}

#[test]
fn the_code_is_no_part_of_the_env_that_plan_shows_and_a_child_gets() {
    let service = service("service: s\nfunctions: [app.sh]\nenv: {A: b}");
    assert_eq!(
        scope(&service).env().unwrap(),
        [("A".to_owned(), "b".to_owned())]
    );
}
