//! Makes the ephemeral containers of a pod's first agent, and of its successors.

use std::path::Path;

use k8s_openapi::api::core::v1::{
    ConfigMapKeySelector, Container, EnvVar, EnvVarSource, EphemeralContainer, Pod, PodSpec,
    SecretKeySelector, SecurityContext,
};
use serde_json::{Value, json};

use super::{
    AgentState, AttachError, CA_VARIABLE, Choices, MOUNTS_VARIABLE, Refusal, SETUP_VARIABLE, Setup,
    TOKEN_KEY, TOKEN_VARIABLE, User, agents, app_in, containers_of, current, forbids_root, loader,
    loader_name_of, mounts_token, name_of, user_in_spec,
    volumes::{AgentMounts, roomy_empty_dir},
};
use crate::GROUP;

/// The recipes go by these where they cannot see the app's process. A list has one item a line.
const UNTARGETED_VARIABLE: &str = "CONFIGURATOR_UNTARGETED";
const ARGUMENTS_VARIABLE: &str = "CONFIGURATOR_APP_ARGUMENTS";
const PORTS_VARIABLE: &str = "CONFIGURATOR_APP_PORTS";
const OTHER_PORTS_VARIABLE: &str = "CONFIGURATOR_OTHER_PORTS";
/// A longer command line is a script, which tells the recipes little and would stay in the pod's spec.
const MAX_ARGUMENTS_BYTES: usize = 2048;
/// Where any user can write in most images.
const TEMPORARY_FOLDERS: [&str; 2] = ["/var/tmp", "/tmp"];

#[derive(Clone, Debug, PartialEq)]
pub struct NewAgent {
    pub number: u32,
    /// The kubelet starts them in this order.
    pub containers: Vec<EphemeralContainer>,
    resource_version: Option<String>,
}

impl NewAgent {
    /// A strategic merge patch for `pods/ephemeralcontainers`. It conflicts if the pod has changed since it was read.
    pub fn patch(&self) -> Value {
        json!({
            "metadata": {"resourceVersion": self.resource_version},
            "spec": {"ephemeralContainers": self.containers},
        })
    }

    /// Gives the containers all that differs from one agent to its successor.
    fn numbered(
        pod: &Pod,
        mut agent: EphemeralContainer,
        mut loader: Option<EphemeralContainer>,
        mut setup: Setup,
    ) -> Result<Self, AttachError> {
        let last = agents(pod).pop().map_or(0, |last| last.number);
        let number = last.saturating_add(1);
        let metadata = pod.metadata.clone();
        setup.number = number;
        setup.namespace = metadata.namespace.unwrap_or_default();
        setup.pod = metadata.name.unwrap_or_default();
        setup.uid = metadata.uid.unwrap_or_default();
        setup.labels = metadata.labels.unwrap_or_default();
        setup.annotations = metadata.annotations.unwrap_or_default();
        setup.annotations.retain(|key, _| key.starts_with(GROUP));

        agent.name = name_of(number);
        let variables = agent.env.get_or_insert_default();
        variables.retain(|variable| variable.name != SETUP_VARIABLE);
        variables.push(setup.to_variable()?);
        if let Some(loader) = &mut loader {
            loader::address(&mut agent, loader, number, pod);
        }
        Ok(Self {
            number,
            containers: loader.into_iter().chain([agent]).collect(),
            resource_version: metadata.resource_version,
        })
    }
}

/// An agent that is made from the choices, and not from an earlier one.
pub fn first(pod: &Pod, choices: &Choices) -> Result<NewAgent, AttachError> {
    let app = app_in(pod, &choices.app)?;
    let spec = pod.spec.clone().unwrap_or_default();
    if spec.os.as_ref().is_some_and(|os| os.name == "windows") {
        return Err(AttachError::Windows);
    }
    let mut mounts = AgentMounts::new(pod, app, &choices.mounts);
    let mut agent = EphemeralContainer {
        env: Some(variables(pod, app, choices, &mounts)?),
        env_from: app.env_from.clone(),
        security_context: Some(security_context(&spec, app, choices)),
        ..EphemeralContainer::default()
    };
    // Where the pod shares its processes, the agent sees the app without dying with it.
    if choices.target && spec.share_process_namespace != Some(true) {
        agent.target_container_name = Some(app.name.clone());
    }
    let mut loader = None;
    if choices.from_app_image {
        let folders = folders_for_program(pod, choices, &mut mounts)?;
        agent.command = Some(loader::receiving_command(folders));
        agent.image.clone_from(&app.image);
        // The node has the app's image, and its tag may since have moved on in the registry.
        agent.image_pull_policy = Some("IfNotPresent".to_owned());
        agent.working_dir.clone_from(&app.working_dir);
        let of_app = app.security_context.as_ref();
        loader = Some(loader::loader(&choices.image, of_app));
    } else {
        agent.image = Some(choices.image.clone());
        agent.args = Some(vec!["agent".to_owned()]);
    }
    agent.volume_mounts = Some(mounts.mounts);
    let setup = Setup {
        app: app.name.clone(),
        config: choices.config.clone(),
        target: choices.target,
        idle_seconds: choices.idle.as_secs(),
        ..Setup::default()
    };
    NewAgent::numbered(pod, agent, loader, setup)
}

/// The pod's [`current`] agent once more. It is made from the ephemeral containers alone, which only those who may
/// attach can write.
pub fn successor(pod: &Pod) -> Result<NewAgent, AttachError> {
    let agents = agents(pod);
    let mut model = current(&agents).ok_or(AttachError::NoAgent)?;
    if model.state.is_live() {
        return Err(AttachError::StillLive(model.name()));
    }
    let is_owed = model.state.owes_undo();
    let mut user = None;
    // The controller attaches where an undo is owed, and no text that a container has written may choose a user for it.
    if !is_owed
        && let Some(last) = agents.last()
        && let AgentState::Refused { cause, message } = &last.state
        && *cause == Refusal::WrongUser
    {
        model = last;
        user = User::in_message(message);
    }

    let mut agent = container(pod, &model.name())
        .ok_or(AttachError::NoAgent)?
        .clone();
    let mut setup = Setup::of(&agent).ok_or(AttachError::NoAgent)?;
    setup.expects_journal = is_owed;
    if let Some(user) = user {
        let context = agent.security_context.get_or_insert_default();
        context.run_as_user = Some(user.uid.into());
        context.run_as_group = Some(user.gid.into());
    }
    let loader = container(pod, &loader_name_of(model.number)).cloned();
    NewAgent::numbered(pod, agent, loader, setup)
}

/// What that agent was told.
pub fn setup_of(pod: &Pod, number: u32) -> Option<Setup> {
    Setup::of(container(pod, &name_of(number))?)
}

fn container<'a>(pod: &'a Pod, name: &str) -> Option<&'a EphemeralContainer> {
    let containers = pod.spec.as_ref()?.ephemeral_containers.as_ref()?;
    containers.iter().find(|container| container.name == name)
}

/// Starts from the app's context, which gives the agent the app's user and meets each policy that the app meets.
fn security_context(spec: &PodSpec, app: &Container, choices: &Choices) -> SecurityContext {
    let mut context = app.security_context.clone().unwrap_or_default();
    if choices.read_only_root {
        context.read_only_root_filesystem = Some(true);
    } else if choices.from_app_image {
        context.read_only_root_filesystem = None;
    }
    let names_user = user_in_spec(spec, app).is_some();
    // Only the app's image knows its user then, and only root can become that one.
    if choices.target && !choices.from_app_image && !names_user && !forbids_root(spec, app) {
        context.run_as_user = Some(0);
    }
    context
}

/// The agent's own root comes before a volume that it shares with the app.
fn folders_for_program(
    pod: &Pod,
    choices: &Choices,
    mounts: &mut AgentMounts,
) -> Result<Vec<String>, AttachError> {
    let is_on_volume = |folder: &String| {
        let mut mounts = mounts.mounts.iter();
        mounts.any(|mount| Path::new(folder).starts_with(&mount.mount_path))
    };
    let mut folders = TEMPORARY_FOLDERS.map(str::to_owned).to_vec();
    folders.sort_by_key(is_on_volume);
    if choices.read_only_root {
        let volume = roomy_empty_dir(pod).ok_or(AttachError::NoRoomForProgram)?;
        folders = vec![mounts.add_whole(volume, true)];
    }
    Ok(folders)
}

/// The app's variables come first: they hold the passwords that commands need, and ours may refer to them.
fn variables(
    pod: &Pod,
    app: &Container,
    choices: &Choices,
    mounts: &AgentMounts,
) -> Result<Vec<EnvVar>, AttachError> {
    let mut variables = app.env.clone().unwrap_or_default();
    for source in variables.iter_mut().flat_map(|one| &mut one.value_from) {
        if let Some(resource) = &mut source.resource_field_ref {
            resource.container_name.get_or_insert(app.name.clone());
        }
    }
    variables.extend(choices.env.iter().cloned());
    variables.extend(list_variable(MOUNTS_VARIABLE, &mounts.moved));
    if !choices.target {
        variables.extend(description_of(app, pod));
    }
    // Commands keep what they remember under these names.
    let metadata = &pod.metadata;
    for (name, value) in [
        ("POD_NAME", &metadata.name),
        ("POD_NAMESPACE", &metadata.namespace),
    ] {
        if variables.iter().all(|variable| variable.name != name) {
            variables.extend(list_variable(name, value.as_slice()));
        }
    }
    match &choices.token_secret {
        Some(secret) => variables.extend(token_variables(secret)),
        None if mounts_token(pod) => {}
        None => return Err(AttachError::NoToken),
    }
    Ok(variables)
}

/// What the pod's spec says of the app, in place of what its process would.
fn description_of(app: &Container, pod: &Pod) -> Vec<EnvVar> {
    let mut arguments = app.command.clone().unwrap_or_default();
    arguments.extend(app.args.clone().unwrap_or_default());
    if arguments.iter().map(String::len).sum::<usize>() > MAX_ARGUMENTS_BYTES {
        arguments.clear();
    }
    let own_ports = ports_of(app);
    let mut other_ports: Vec<String> = containers_of(pod).flat_map(ports_of).collect();
    other_ports.retain(|port| !own_ports.contains(port));
    let variables = [
        list_variable(UNTARGETED_VARIABLE, &["1".to_owned()]),
        list_variable(ARGUMENTS_VARIABLE, &arguments),
        list_variable(PORTS_VARIABLE, &own_ports),
        list_variable(OTHER_PORTS_VARIABLE, &other_ports),
    ];
    variables.into_iter().flatten().collect()
}

fn ports_of(container: &Container) -> Vec<String> {
    let ports = container.ports.iter().flatten();
    ports.map(|port| port.container_port.to_string()).collect()
}

fn list_variable(name: &str, items: &[String]) -> Option<EnvVar> {
    (!items.is_empty()).then(|| EnvVar {
        name: name.to_owned(),
        value: Some(items.join("\n")),
        value_from: None,
    })
}

/// Both are optional, so that a successor can still start, and undo what has expired.
fn token_variables(secret: &str) -> [EnvVar; 2] {
    let token = EnvVarSource {
        secret_key_ref: Some(SecretKeySelector {
            name: secret.to_owned(),
            key: TOKEN_KEY.to_owned(),
            optional: Some(true),
        }),
        ..EnvVarSource::default()
    };
    let ca = EnvVarSource {
        config_map_key_ref: Some(ConfigMapKeySelector {
            name: "kube-root-ca.crt".to_owned(),
            key: "ca.crt".to_owned(),
            optional: Some(true),
        }),
        ..EnvVarSource::default()
    };
    [(TOKEN_VARIABLE, token), (CA_VARIABLE, ca)].map(|(name, source)| EnvVar {
        name: name.to_owned(),
        value: None,
        value_from: Some(source),
    })
}
