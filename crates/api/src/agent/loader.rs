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

/// The agent's command. It takes the first of `folders` that it can write to and run a program from.
pub(super) fn receiving_command(folders: Vec<String>) -> Vec<String> {
    let max_polls = LOAD_SECONDS * POLLS_PER_SECOND;
    let code = Refusal::Unusable.exit_code();
    // The script stays in the pod's spec, so its comments are here:
    // - The kubelet rewrites `$(NAME)` and `$$`. It turns `$$((` into `$((`.
    // - The OOM score makes the kernel kill the agent before the app.
    // - Not every `sleep` takes a fraction.
    // - The FIFO can be read only once, so an empty program first shows whether the folder is mounted `noexec`.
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
  program=$folder/configurator
  if ! (true >"$program" && chmod 755 "$program" && "$program") 2>/dev/null; then
    rm -r "$folder"
    continue
  fi
  cat "$fifo{BUSYBOX_SUFFIX}" >"$folder/busybox" &&
    cat "$fifo" >"$program" &&
    chmod 755 "$folder"/* &&
    exec "$program" agent
  rm -r "$folder"
  refuse "cannot copy its program to $folder"
done
refuse "the app's container lets it write and run a program in none of $*"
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    /// Makes two folders and the loader's FIFOs in a /tmp of its own. The program prints where it is.
    const CONTAINER: &str = r#"
        mount -t tmpfs none /tmp
        mkdir /tmp/noexec /tmp/plain
        mount -t tmpfs -o noexec none /tmp/noexec
        mkfifo /tmp/fifo /tmp/fifo.busybox
        printf '#!/bin/sh\necho $0' >/tmp/program
        timeout 300 sh -c 'true >/tmp/fifo.busybox; cat /tmp/program >/tmp/fifo' >/dev/null 2>&1 &
        "$@"
        ls -A /tmp/noexec
    "#;

    #[test]
    fn a_noexec_folder_is_passed_over_and_left_empty() {
        let mut command = receiving_command(vec!["/tmp/noexec".into(), "/tmp/plain".into()]);
        command[NAME_INDEX] = "agent-1".into();
        command[FIFO_INDEX] = "/tmp/fifo".into();
        let as_the_kubelet_runs_it = command.iter().map(|word| {
            word.replace("$$", "$")
                .replace(">/dev/termination-log", ">&2")
        });

        let output = Command::new("unshare")
            .args(["--map-root-user", "--mount", "sh", "-ec", CONTAINER, "-"])
            .args(as_the_kubelet_runs_it)
            .output()
            .unwrap();

        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            "/tmp/plain/.configurator-agent-1/configurator\n",
            "{output:?}"
        );
    }
}
