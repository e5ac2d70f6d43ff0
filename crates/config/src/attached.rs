//! What an attached agent cannot do with a config. `attach` asks with the pod's spec, and the agent with the real files.

use std::{path::Path, sync::Arc};

use crate::{
    action::Action,
    functions,
    service::{Parameter, Service},
};

const INJECT: &str = "add a sidecar with `configurator inject`";

/// What is known of a file that a config writes or edits.
pub struct FileAccess {
    /// Why the agent cannot write it.
    pub obstacle: Option<String>,
    /// Whether a command finds that very file at its path, and not the one in the agent's own image.
    pub is_seen_by_commands: bool,
}

/// Fails unless each of the `wanted` parameters can work. With none, one that works is enough.
pub fn check_for_agent(
    services: &[Arc<Service>],
    wanted: &[&str],
    access: impl Fn(&Path) -> FileAccess,
) -> Result<(), String> {
    let mut problems = Vec::new();
    let mut has_usable_parameter = false;
    for service in services.iter().filter(|it| it.needs_generics()) {
        check_service(service, &access)?;
        for name in wanted {
            if let Ok(parameter) = service.parameter(name) {
                check_parameter(parameter, &access)?;
            } else if let Some(each) = service.each_setting()
                && service.permits(name, None)
            {
                check_parameter(each, &access)?;
            }
        }
        for parameter in service.definitions() {
            match check_parameter(parameter, &access) {
                Ok(()) => has_usable_parameter = true,
                Err(problem) => problems.push(problem),
            }
        }
    }
    if has_usable_parameter {
        return Ok(());
    }
    Err(problems.into_iter().next().unwrap_or_else(|| {
        format!(
            "the config has no parameter, and an agent only sets values for a while; to keep files in step with their \
             sources, {INJECT}"
        )
    }))
}

fn check_service(service: &Service, access: impl Fn(&Path) -> FileAccess) -> Result<(), String> {
    check_receipt(service)?;
    for file in &service.files {
        let path = file.path.display();
        if let Some(source) = file.source() {
            return Err(format!(
                "{path} is to follow the source `{source}`, which an agent cannot keep up, since it leaves; {INJECT}"
            ));
        }
        check_writable(&file.path, &access)?;
    }
    let written = service.files.iter().map(|file| file.path.as_path());
    for path in written.chain(service.edited_paths()) {
        let access = access(path);
        if access.obstacle.is_none() && !access.is_seen_by_commands {
            check_commands(service, path)?;
        }
    }
    Ok(())
}

/// An undo gives the app its own files back, and those have no revision.
fn check_receipt(service: &Service) -> Result<(), String> {
    let receipt = service.reload.as_ref().and_then(|it| it.expect.as_ref());
    if !receipt.is_some_and(|receipt| receipt.dependencies().reads_revision()) {
        return Ok(());
    }
    Err(format!(
        "`{}` waits for the app to load a file of ours by itself, and an agent could neither make it start to nor prove \
         the undo; {INJECT}, or use a config that calls the app, such as the recipe jvm or spring-boot",
        service.name
    ))
}

fn check_parameter(
    parameter: &Parameter,
    access: impl Fn(&Path) -> FileAccess,
) -> Result<(), String> {
    let Some(edit) = &parameter.edit else {
        return Ok(());
    };
    if let Some(base) = &edit.from {
        return Err(format!(
            "{} is to be a copy of {}, and a running app cannot be given a copy; {INJECT}",
            edit.path.display(),
            base.display()
        ));
    }
    check_writable(&edit.path, access)
}

fn check_writable(path: &Path, access: impl Fn(&Path) -> FileAccess) -> Result<(), String> {
    let shown = path.display();
    if !path.has_root() {
        return Err(format!(
            "{shown} is a relative path; write the whole path that the app has for it"
        ));
    }
    match access(path).obstacle {
        Some(obstacle) => Err(format!(
            "an agent cannot write {shown}: {obstacle}; {INJECT}"
        )),
        None => Ok(()),
    }
}

/// For a file of which commands would find the agent's own copy. A `check` need not name the file to read it.
fn check_commands(service: &Service, path: &Path) -> Result<(), String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    for action in service.actions() {
        let reads_file = Some(action) == service.check.as_ref() || action.mentions(&name);
        if action.is_command() && reads_file && !enters_apps_root(action, service) {
            return Err(format!(
                "a command of `{}` would read the agent's own {path}, and not the app's, since only root can run a \
                 command in the app's container; name the file as {{{{ process.root }}}}{path} in `check` and in each \
                 command that reads it, or {INJECT}",
                service.name,
                path = path.display()
            ));
        }
    }
    Ok(())
}

/// Whether the command finds the app's files by itself, as the recipes' functions do.
fn enters_apps_root(action: &Action, service: &Service) -> bool {
    if action.mentions("process.root") || action.mentions("CONFIGURATOR_PID") {
        return true;
    }
    let Some(code) = service.env.get(functions::VARIABLE) else {
        return false;
    };
    let code = code.source();
    let calls_function = action.templates().iter().any(|template| {
        let mut words = template.source().split_whitespace();
        words.any(|word| code.contains(&format!("\n{word}() ")))
    });
    calls_function && code.contains("CONFIGURATOR_PID")
}
