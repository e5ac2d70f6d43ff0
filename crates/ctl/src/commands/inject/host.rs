//! The pods in which the sidecar cannot run, or which it would break.

use configurator_util::lean_regex::LeanRegex;

use super::{
    manifest::Node,
    needs::Needs,
    problem::Refusal,
    workload::{all_containers, command_line, words},
};

const OS_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
const WINDOWS_BUILD_LABEL: &str = "node.kubernetes.io/windows-build";
pub const WINDOWS_RUNTIME_CLASS: &str = "windows|wcow";

/// The init of s6-overlay, and systemd. Both exit unless they are PID 1.
pub const INIT_PROGRAM: &str = "^(/init|(/usr)?/sbin/init|(.*/)?systemd)$";
/// Images whose entrypoint is one of those.
pub const INIT_IMAGE: &str = "(^|/)(linuxserver/|hotio/|ubi[0-9]*-init([:@]|$))";
pub const KILLS_PID_1: &str = "(^|[^a-z])kill( +-[-A-Za-z0-9]+( +[A-Z][A-Z0-9]*)?)* +1($|[^0-9>])";

pub fn check(spec: &Node, needs: &Needs) -> Result<(), Refusal> {
    if runs_on_windows(spec) {
        return Err(Refusal::Windows);
    }
    if !needs.process || spec.get("shareProcessNamespace").is_true() {
        return Ok(());
    }
    if spec.get("hostPID").is_true() {
        return Err(Refusal::HostPid);
    }
    for container in all_containers(spec) {
        check_pid_1(container)?;
    }
    Ok(())
}

/// In a pod that shares its processes, PID 1 is the pod's `pause`.
fn check_pid_1(container: &Node) -> Result<(), Refusal> {
    let has_init = match words(container.get("command")).next() {
        Some(program) => matches(INIT_PROGRAM, program),
        None => matches(
            INIT_IMAGE,
            container.get("image").text().unwrap_or_default(),
        ),
    };
    if has_init {
        return Err(Refusal::InitNeedsPid1(container.name().to_owned()));
    }
    let mut scripts = command_line(container);
    for hook in ["postStart", "preStop"] {
        scripts.extend(words(container.at(&["lifecycle", hook, "exec", "command"])));
    }
    if matches(KILLS_PID_1, &scripts.join(" ")) {
        return Err(Refusal::KillsPid1(container.name().to_owned()));
    }
    Ok(())
}

pub fn runs_on_windows(spec: &Node) -> bool {
    let is_windows = |name: &Node| name.text() == Some("windows");
    let selector = spec.get("nodeSelector");
    let runtime_class = spec.get("runtimeClassName").text().unwrap_or_default();
    let terms = spec.at(&[
        "affinity",
        "nodeAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution",
        "nodeSelectorTerms",
    ]);
    let demands_windows = |term: &Node| {
        term.get("matchExpressions")
            .items()
            .iter()
            .any(rules_out_linux)
    };
    is_windows(spec.at(&["os", "name"]))
        || OS_LABELS
            .iter()
            .any(|label| is_windows(selector.get(label)))
        || selector.has(WINDOWS_BUILD_LABEL)
        || matches(WINDOWS_RUNTIME_CLASS, runtime_class)
        || (!terms.items().is_empty() && terms.items().iter().all(demands_windows))
}

fn rules_out_linux(expression: &Node) -> bool {
    let key = expression.get("key").text().unwrap_or_default();
    let names_linux = words(expression.get("values")).any(|value| value == "linux");
    match expression.get("operator").text() {
        Some("In" | "Exists") if key == WINDOWS_BUILD_LABEL => true,
        Some("In") => OS_LABELS.contains(&key) && !names_linux,
        Some("NotIn") => OS_LABELS.contains(&key) && names_linux,
        _ => false,
    }
}

/// For the regexes that the label's policy gets too.
pub fn matches(pattern: &'static str, text: &str) -> bool {
    LeanRegex::new(pattern).is_ok_and(|regex| regex.is_match(text))
}
