//! Why a workload cannot get the sidecar, and what its owner should know if it does.

use configurator_util::{text::suggest, yaml::ConfigFileError};

use super::{
    manifest::{Node, ShapeError},
    options::LEAST_MEMORY,
    program,
    record::INJECTED_WITH,
    targets::Doubt,
};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Config(#[from] ConfigFileError),
    #[error(
        "no recipe is known for {0}; name one of `configurator recipes` with --recipe, or give your own --config"
    )]
    UnknownProgram(String),
    #[error("it is {0}; if the sidecar is meant for it all the same, name it with --workload")]
    NotAServer(Doubt),
    #[error(
        "no workload has an image that is known as {0}, and this is only one of several that may run it; name each that does with --workload"
    )]
    SeveralWorkloads(String),
    #[error("it runs {}; choose with --recipe", .0.join(" and "))]
    SeveralPrograms(Vec<&'static str>),
    #[error("the containers {} all have the image of {recipe}; choose with --container", containers.join(" and "))]
    SeveralServers {
        recipe: &'static str,
        containers: Vec<String>,
    },
    #[error(
        "an ingress controller writes the config of its {proxy}, and would undo each change; \
         it takes settings from its ConfigMap, with no restart: {command}"
    )]
    IngressController {
        proxy: &'static str,
        command: String,
    },
    #[error(
        "it has the sidecar, but the manifests lack its config; give --recipe or --config, or run: {0}"
    )]
    NoEarlierConfig(String),
    #[error(
        "this version cannot read its annotation {INJECTED_WITH}; delete that, and give the flags again"
    )]
    BadRecord,
    #[error(
        "--with password_env takes the name of a variable and not a password, and the container `{0}` has no such variable; \
         for one from envFrom that is not named like DB_PASSWORD, put `with:` into a --config"
    )]
    NoPasswordVariable(String),
    #[error("the {0} in --requests is over the one in --limits; raise --limits too")]
    RequestOverLimit(String),
    #[error(
        "the sidecar cannot start with memory={0} in --limits; give it at least {LEAST_MEMORY}, such as memory=64Mi"
    )]
    TooLittleMemory(String),
    #[error("it has no metadata.name, after which its ConfigMap is named; give it one")]
    NoName,
    #[error("its name is too long for the ConfigMap NAME-configurator; shorten it to 240 bytes")]
    NameTooLong,
    #[error("it has no containers; if it is a patch, build the whole manifest first")]
    NoContainers,
    #[error("it has no container `{name}`; {suggestion}")]
    NoSuchContainer { name: String, suggestion: String },
    #[error(
        "the container `{0}` has no image for the sidecar to run from; if it is a patch, build the whole manifest first"
    )]
    NoImage(String),
    #[error("it runs on Windows, and the sidecar only on Linux")]
    Windows,
    #[error(
        "with hostPID the sidecar could mistake any process on the node for the app; if the app does not need it, remove hostPID"
    )]
    HostPid,
    #[error(
        "the init program of the container `{0}` must be PID 1, which no container is in a pod that shares its processes; \
         use a config with no `process`, or run the sidecar within that container (see `configurator exec --help`)"
    )]
    InitNeedsPid1(String),
    #[error(
        "the container `{0}` sends a signal to PID 1, which is no longer its own process in a pod that shares its processes; \
         signal that process by its name or its pid file"
    )]
    KillsPid1(String),
    #[error(
        "the config needs {0} of the app's image, and a copy would still be the old image's after `kubectl set image`; \
         mount it from a volume, or use the label rtcfg.dvext.io/inject, which copies it for each pod. \
         If you run `inject` again for each new image, add --copy-from-image"
    )]
    ImageFile(String),
    #[error(
        "the {what} name `{name}` is taken; rename it, or remove the sidecar that was added by hand"
    )]
    NameTaken { what: &'static str, name: String },
    #[error(
        "the container `{container}` already uses the port {port}; give the sidecar another with --port"
    )]
    PortTaken { container: String, port: u16 },
    #[error("the app mounts {0}, which the sidecar needs for itself; mount that volume elsewhere")]
    PathTaken(String),
    #[error(
        "the sidecar needs the app's UID to send it a signal, but Configurator's image runs as another user; \
         give the pod a runAsUser, or use --run-from app"
    )]
    DifferentUsers,
    #[error(
        "the config is for a service of s6, so the sidecar must run within the app's container; `configurator recipes s6` shows how"
    )]
    Supervisor,
    #[error("the config has the relative path {0}; make it absolute")]
    RelativePath(String),
    #[error(
        "the config writes to {path}, which is on the read-only volume `{volume}`; use an emptyDir there, or another path"
    )]
    ReadOnlyVolume { path: String, volume: String },
    #[error(
        "to share {path}, a new volume would have to hide all of {folder}; use a path below /run/configurator"
    )]
    CoversSystemFolder { path: String, folder: String },
    #[error(
        "the source `{0}` needs RBAC outside the workload's namespace, and the manifest names no namespace; \
         give --namespace the one that you apply it to"
    )]
    NoNamespace(String),
    #[error(
        "its service account is `default`, so the rights to the config's sources would reach other pods too. \
         On another account it would lose {loss}. Make one with the command below, grant it any rights that the app uses, \
         and add --service-account {account}\n  {command}"
    )]
    NeedsOwnAccount {
        loss: String,
        account: String,
        command: String,
    },
    #[error(
        "with `default`, the rights to the config's sources would reach other pods too; give --service-account another name"
    )]
    DefaultAccountGiven,
    #[error(
        "it needs a {kind} `{name}`, and the manifests have another of that name; rename one, or choose with --workload"
    )]
    ObjectTaken { kind: String, name: String },
}

impl Refusal {
    pub fn no_such_container(name: &str, pod: &Node) -> Self {
        Self::NoSuchContainer {
            name: name.to_owned(),
            suggestion: suggest(name, program::containers(pod).iter().map(Node::name)),
        }
    }

    pub fn unknown_program<'a>(pods: impl IntoIterator<Item = &'a Node>) -> Self {
        const MAX_LISTED: usize = 5;

        let containers = pods.into_iter().flat_map(program::containers);
        let mut images: Vec<&str> = containers.map(program::image).collect();
        images.retain(|image| !image.is_empty());
        images.dedup();
        images.truncate(MAX_LISTED);
        if images.is_empty() {
            return Self::NoContainers;
        }
        Self::UnknownProgram(format!("the image {}", images.join(" or ")))
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Warning {
    #[error("the recipe may not fit it: {0}")]
    Unlikely(Doubt),
    #[error(
        "its first container, `{0}`, is assumed to be the app; choose another with --container"
    )]
    SeveralContainers(String),
    #[error(
        "{0} is on a volume that outlives the pod, where the sidecar changes no file of the app's, so it refuses a \
         value that needs that; `configurator recipes NAME` shows how to prepare the files"
    )]
    ConfigOutlivesPod(String),
    #[error(
        "the sidecar writes {0}, which the manifests never mention; make sure that the app reads from there"
    )]
    FileNotMentioned(String),
    #[error(
        "the source {0} is not on one of the app's volumes, so the sidecar will not see it change; mount a volume there"
    )]
    SourceOutsideVolume(String),
    #[error(
        "the journal in {journal} is deleted with the pod, but the app's data is kept, so the next pod cannot undo a stored value \
         that has no `get`, or remove the files of a selected object that is deleted meanwhile; \
         write `journal: {data}/configurator`, and leave the app's mounts as they are"
    )]
    JournalEndsWithPod { journal: String, data: String },
    #[error(
        "the pod is no longer in the QoS class Guaranteed; to keep that, give --requests and --limits the same cpu and memory"
    )]
    NoLongerGuaranteed,
    #[error(
        "the sidecar requests {0} of CPU, so a HorizontalPodAutoscaler will see a lower utilization of the pod; \
         if one scales it, give that a metric of the type ContainerResource, or lower --requests"
    )]
    LowersUtilization(String),
    #[error(
        "an empty volume hides whatever the app's image has in {0}; to start it with those files, add --copy-from-image"
    )]
    HidesFolder(String),
    #[error(
        "the app has no service account token, but can now take the sidecar's and read the config's sources with it; \
         leave out any source that the app must not see"
    )]
    TokenExposed,
    #[error(
        "it now runs as the service account `{0}`, so that other pods of `default` cannot read the config's sources; \
         if it needs rights or image pull secrets that `default` gets elsewhere, give --service-account an account that has them"
    )]
    OwnAccount(String),
    #[error(
        "its earlier sidecar's binding still lets its account read every Pod in the namespace; once the old pods are gone, run: {0}"
    )]
    OldBinding(String),
    #[error(
        "its earlier sidecar's flags were not recorded; if it had any, such as --container or --limits, run `inject` again with them"
    )]
    FlagsNotRecorded,
    #[error(
        "the NetworkPolicy `{0}` keeps the sidecar from the API server, so no change will reach the pod; add the egress rule \
         {{to: [{{ipBlock: {{cidr: ADDRESS/32}}}}], ports: [{{port: PORT}}]}} for each address that `kubectl -n default get endpointslice kubernetes` shows"
    )]
    EgressBarred(String),
    #[error(
        "the RBAC rule for the source `{source_name}` guesses that its kind is the namespaced resource `{plural}`; check with `kubectl api-resources`"
    )]
    GuessedResource { source_name: String, plural: String },
}
