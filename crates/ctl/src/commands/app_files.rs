//! What a pod's spec tells of the app's files, for an agent that is yet to be attached.

use std::{path::Path, sync::Arc};

use configurator_api::agent::{forbids_root, user_in_spec};
use configurator_config::{FileAccess, Form, Origin, Role, Service, check_for_agent};
use k8s_openapi::api::core::v1::{Container, PodSpec, Volume, VolumeMount};

use super::inject::{is_run_by_s6, paths::is_within};
use crate::container::{has_read_only_root, keeps_capability, mount_of, mounts};

/// Whether the config has a file that an agent reaches only through the app's processes.
pub fn needs_target(app: &Container, services: &[Arc<Service>]) -> bool {
    services.iter().any(|service| {
        let paths = paths_of(service);
        service.editable.is_some() || paths.iter().any(|path| !is_shared(app, path))
    })
}

/// Fails if one of `parameters` cannot work in this pod, or with none named, if no parameter can.
pub fn check(
    spec: &PodSpec,
    app: &Container,
    services: &[Arc<Service>],
    parameters: &[&str],
) -> Result<(), String> {
    for service in services {
        check_supervisor(service)?;
        check_editable(spec, app, service)?;
    }
    check_for_agent(services, parameters, |path| {
        let path = path.to_string_lossy();
        FileAccess {
            obstacle: obstacle(spec, app, &path),
            is_seen_by_commands: is_shared(app, &path) || may_enter_root(spec, app),
        }
    })
}

fn check_supervisor(service: &Service) -> Result<(), String> {
    if is_run_by_s6(service) {
        return Err(format!(
            "`{}` is restarted by s6, whose `run` script must be written for Configurator; run the sidecar as an s6 service",
            service.name
        ));
    }
    Ok(())
}

/// A config with a `placeholder` has no other way than to write the app's config. Only the agent can see what that includes.
fn check_editable(spec: &PodSpec, app: &Container, service: &Service) -> Result<(), String> {
    let (Some(editable), Some(_)) = (&service.editable, &service.placeholder) else {
        return Ok(());
    };
    let words = || app.command.iter().chain(&app.args).flatten();
    let may_hold_config = |mount: &&VolumeMount| {
        let path = &mount.mount_path;
        let config = service.env.get("WITH_CONFIG");
        editable.0.is_match(path)
            || words().any(|word| word.contains(path))
            || config.is_some_and(|config| is_within(config.source(), path))
    };
    let mut candidates = mounts(app).filter(may_hold_config);
    if !has_read_only_root(app) || candidates.any(|it| why_read_only(spec, it).is_none()) {
        return Ok(());
    }
    Err(format!(
        "an agent can write no file of {}'s config: the container's root is read-only, and no writable volume is mounted \
         where the config is; add a sidecar with `configurator inject`",
        service.name
    ))
}

fn obstacle(spec: &PodSpec, app: &Container, path: &str) -> Option<String> {
    match mount_of(app, path) {
        _ if is_agents_own(path) => None,
        Some(mount) => why_read_only(spec, mount),
        None if is_in_shared_memory(path) || !has_read_only_root(app) => None,
        None => {
            Some("the container's root is read-only, and no volume is mounted there".to_owned())
        }
    }
}

fn why_read_only(spec: &PodSpec, mount: &VolumeMount) -> Option<String> {
    let mut volumes = spec.volumes.iter().flatten();
    let volume = volumes.find(|volume| volume.name == mount.name)?;
    let kind = match read_only_kind(volume) {
        Some(kind) => kind,
        None if mount.read_only == Some(true) => "read-only",
        None => return None,
    };
    Some(format!("it is on the {kind} volume `{}`", volume.name))
}

fn read_only_kind(volume: &Volume) -> Option<&'static str> {
    let claim = volume.persistent_volume_claim.as_ref();
    let kinds = [
        (volume.config_map.is_some(), "ConfigMap"),
        (volume.secret.is_some(), "Secret"),
        (volume.projected.is_some(), "projected"),
        (volume.downward_api.is_some(), "downward API"),
        (volume.image.is_some(), "image"),
        (
            claim.is_some_and(|it| it.read_only == Some(true)),
            "read-only",
        ),
    ];
    let (_, kind) = kinds.into_iter().find(|(is_it, _)| *is_it)?;
    Some(kind)
}

/// Whether the agent has the same file at that path. An ephemeral container cannot mount a `subPath`.
fn is_shared(app: &Container, path: &str) -> bool {
    let Some(mount) = mount_of(app, path) else {
        return is_in_shared_memory(path);
    };
    let is_empty = |text: &Option<String>| text.as_deref().is_none_or(str::is_empty);
    let is_whole = is_empty(&mount.sub_path) && is_empty(&mount.sub_path_expr);
    // The agent keeps the pod's own /dev/shm for its journal.
    is_agents_own(path) || (is_whole && !is_in_shared_memory(&mount.mount_path))
}

fn is_in_shared_memory(path: &str) -> bool {
    is_within(path, "/dev/shm")
}

fn is_agents_own(path: &str) -> bool {
    matches!(Role::ANY_AGENT, Role::Agent { folder } if is_within(path, folder))
}

/// Whether the agent may be root with `SYS_CHROOT`. The spec does not tell the image's user.
fn may_enter_root(spec: &PodSpec, app: &Container) -> bool {
    let may_be_root = user_in_spec(spec, app).unwrap_or(0) == 0 && !forbids_root(spec, app);
    may_be_root && keeps_capability(app, "SYS_CHROOT")
}

/// Each path that the service writes, reads or connects to, as the config has it.
fn paths_of(service: &Service) -> Vec<String> {
    let written = service.files.iter().map(|file| file.path.as_path());
    let mut paths: Vec<&Path> = written.chain(service.edited_paths()).collect();
    paths.extend(service.journal.as_deref());
    for source in service.sources.values() {
        if let Origin::Path(path) = &source.origin {
            paths.push(path);
        }
    }
    for action in service.actions() {
        add_paths_of(&action.form, &mut paths);
    }
    let texts = paths
        .into_iter()
        .map(|path| path.to_string_lossy().into_owned());
    texts.collect()
}

fn add_paths_of<'a>(form: &'a Form, paths: &mut Vec<&'a Path>) {
    match form {
        Form::Read(path) => paths.push(Path::new(path.source())),
        Form::Socket { address, .. } if address.source().contains('/') => {
            paths.push(Path::new(address.source()));
        }
        Form::Steps(steps) => {
            for step in steps {
                add_paths_of(&step.form, paths);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const EDITS: &str = "
service: app
parameters:
  fixed: {edit: {path: /etc/app/a.ini, format: ini, key: a.b}}
  in_image: {edit: {path: /opt/b.ini, format: ini, key: a.b}}
  shared: {edit: {path: /data/c.ini, format: ini, key: a.b}}
";

    fn pod(security: &serde_json::Value, data_path: &str) -> PodSpec {
        let spec = json!({
            "containers": [{
                "name": "app",
                "securityContext": security,
                "volumeMounts": [
                    {"name": "conf", "mountPath": "/etc/app"},
                    {"name": "data", "mountPath": data_path},
                    {"name": "data", "mountPath": "/part", "subPath": "part"},
                ],
            }],
            "volumes": [{"name": "conf", "configMap": {"name": "conf"}}, {"name": "data", "emptyDir": {}}],
        });
        serde_json::from_value(spec).unwrap()
    }

    fn services(config: &str) -> Vec<Arc<Service>> {
        configurator_config::parse(config, Role::ANY_AGENT)
            .unwrap()
            .services
    }

    #[test]
    fn what_cannot_work_is_refused_with_its_reason() {
        let root = json!({});
        let user = json!({"runAsUser": 101});
        let read_only = json!({"readOnlyRootFilesystem": true});
        let checked = format!("{EDITS}check: app --test");
        let checked_in_app = format!(
            "{EDITS}check: app --test {{{{ process.root }}}}/opt/b.ini\nprocess: {{name: app}}"
        );
        let copied = EDITS.replace(
            "path: /data/c.ini",
            "path: /data/c.ini, from: /etc/app/c.ini",
        );
        let relative = EDITS.replace("/opt/", "");
        let cases = [
            (EDITS, &root, "", ""),
            (EDITS, &root, "in_image", ""),
            (EDITS, &root, "fixed", "the ConfigMap volume `conf`"),
            (EDITS, &read_only, "in_image", "root is read-only"),
            (EDITS, &read_only, "shared", ""),
            (&copied, &root, "shared", "cannot be given a copy"),
            (&relative, &root, "in_image", "is a relative path"),
            (&checked, &root, "", ""),
            (&checked, &user, "", "the agent's own /opt/b.ini"),
            (&checked_in_app, &user, "", ""),
            ("recipe: nginx", &user, "log_level", ""),
            ("recipe: nginx", &read_only, "", "no file of nginx's config"),
            ("recipe: haproxy", &read_only, "maxconn", ""),
            ("recipe: prometheus", &root, "", "has no parameter"),
            ("recipe: logback", &root, "", "spring-boot"),
            ("recipe: s6", &root, "", "as an s6 service"),
        ];
        for (config, security, parameter, words) in cases {
            let spec = pod(security, "/data");
            let wanted: Vec<&str> = parameter.split_terminator(' ').collect();
            let result = check(&spec, &spec.containers[0], &services(config), &wanted);
            let refusal = result.err().unwrap_or_default();
            assert_eq!(refusal.is_empty(), words.is_empty(), "{config}: {refusal}");
            assert!(refusal.contains(words), "{config}: {refusal}");
        }
    }

    #[test]
    fn nginx_with_a_read_only_root_can_have_its_config_on_an_empty_dir() {
        let spec = pod(
            &json!({"readOnlyRootFilesystem": true}),
            "/etc/nginx/conf.d",
        );
        check(&spec, &spec.containers[0], &services("recipe: nginx"), &[]).unwrap();
    }

    #[test]
    fn only_a_file_that_the_agent_cannot_mount_takes_a_target() {
        let spec = pod(&json!({}), "/data");
        for (path, expected) in [
            ("/data/a", false),
            ("/dev/shm/a", false),
            ("/part/a", true),
            ("/opt/a", true),
        ] {
            let config = format!(
                "service: app\nparameters: {{a: {{type: string, set: {{socket: {{address: {path}, send: a}}}}, default: a}}}}"
            );
            assert_eq!(
                needs_target(&spec.containers[0], &services(&config)),
                expected,
                "{path}"
            );
        }
    }
}
