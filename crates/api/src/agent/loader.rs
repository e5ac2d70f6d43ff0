//! Brings the program into a container of the app's image.
//!
//! The two containers share only `/dev/shm`, which is small and from which nothing can be run. So the loader writes the
//! program into a FIFO there, and a shell in the app's image copies it out. Each waits for the other.

use configurator_util::digest::Digest;
use k8s_openapi::api::core::v1::{Capabilities, EphemeralContainer, Pod, SecurityContext};

use super::{Refusal, loader_name_of};

/// Added to the FIFO's path, this names the FIFO that carries BusyBox.
pub const BUSYBOX_SUFFIX: &str = ".busybox";
/// The program is copied into a folder with such a name, which the agent removes when it leaves.
pub const FOLDER_PREFIX: &str = ".configurator-";
/// How long each of the two containers waits for the other.
pub const LOAD_SECONDS: u64 = 300;
const POLLS_PER_SECOND: u64 = 20;

/// The shell's arguments before the folders that it may copy to: `sh -c SCRIPT NAME FIFO`.
const NAME_INDEX: usize = 3;
const FIFO_INDEX: usize = 4;

/// The agent's command. It takes the first of `folders` that it can write to.
pub(super) fn receiving_command(folders: Vec<String>) -> Vec<String> {
    let max_polls = LOAD_SECONDS * POLLS_PER_SECOND;
    let code = Refusal::Unusable.exit_code();
    // The script stays in the pod's spec, so its comments are here:
    // - The kubelet rewrites `$(NAME)` and `$$`. It turns `$$((` into `$((`.
    // - The OOM score makes the kernel kill the agent before the app.
    // - Not every `sleep` takes a fraction.
    let script = format!(
        r#"refuse() {{
  echo "$1" >/dev/termination-log
  exit {code}
}}
trap 'refuse stopped' TERM INT QUIT USR1
echo 1000 >/proc/self/oom_score_adj

fifo=$1
shift
polls=0
until [ -p "$fifo" ]; do
  polls=$$((polls + 1))
  [ "$polls" -lt {max_polls} ] || refuse "its loader did not start"
  sleep 0.05 || sleep 1
done

for parent in "$@"; do
  folder=$parent/{FOLDER_PREFIX}$0
  mkdir -m 755 "$folder" 2>/dev/null || continue
  cat "$fifo{BUSYBOX_SUFFIX}" >"$folder/busybox" &&
    cat "$fifo" >"$folder/configurator" &&
    chmod 755 "$folder"/* &&
    exec "$folder/configurator" agent
  rm -r "$folder"
  refuse "cannot copy its program to $folder"
done
refuse "the app's image lets it write to none of $*"
"#
    );
    let mut command = vec!["sh".to_owned(), "-c".to_owned(), script];
    // `address` fills these in.
    command.extend([String::new(), String::new()]);
    command.extend(folders);
    command
}

/// It needs no right at all, and runs as the app's user only so that it meets each policy that the app meets.
pub(super) fn loader(image: &str, of_app: Option<&SecurityContext>) -> EphemeralContainer {
    let mut context = of_app.cloned().unwrap_or_default();
    context.privileged = None;
    context.allow_privilege_escalation = Some(false);
    context.read_only_root_filesystem = Some(true);
    context.capabilities = Some(Capabilities {
        add: None,
        drop: Some(vec!["ALL".to_owned()]),
    });
    EphemeralContainer {
        image: Some(image.to_owned()),
        security_context: Some(context),
        ..EphemeralContainer::default()
    }
}

/// Gives the two containers their FIFO. Its name is hard to guess, so that no other container can make it first.
pub(super) fn address(
    agent: &mut EphemeralContainer,
    loader: &mut EphemeralContainer,
    number: u32,
    pod: &Pod,
) {
    let id = Digest::of(serde_json::json!(pod).to_string().as_bytes()).short();
    let fifo = format!("/dev/shm/{FOLDER_PREFIX}{id}");
    loader.name = loader_name_of(number);
    loader.args = Some(vec!["agent-loader".to_owned(), fifo.clone()]);
    let words = agent.command.iter_mut().flatten();
    for (index, word) in words.enumerate() {
        match index {
            NAME_INDEX => *word = format!("agent-{number}"),
            FIFO_INDEX => word.clone_from(&fifo),
            _ => {}
        }
    }
}
