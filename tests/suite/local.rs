//! What needs no cluster: `run --generics`, `check`, `plan`, `install` and the demo.

use std::process::Command;

use crate::support::{APP, Finished, Folder, Program, eventually_eq, finish, repository};

const GENERIC: &str = "apiVersion: rtcfg.dvext.io/v1alpha1
kind: Generic
metadata: {name: g}
selector: {matchLabels: {app: web}}
spec:
  service: app
  config:
    parameters:
      trace: true
";

fn sidecar(folder: &Folder) -> Program {
    let flags = [
        "--config=config.yaml",
        "--generics=generics",
        "--label=app=web",
        "--state-dir=state",
    ];
    let sidecar = Program::start(folder.configurator().args(flags));
    sidecar.expect_log(" ready\n");
    sidecar
}

fn plan(config: impl AsRef<[u8]>, generics: impl AsRef<[u8]>) -> Finished {
    let folder = Folder::new();
    folder.write("config.yaml", config);
    folder.write("generics.yaml", generics);
    folder.write("conf", "first\nlevel warn\n");
    let finished = finish(
        folder.configurator().args([
            "plan",
            "--config=config.yaml",
            "--generics=generics.yaml",
            "--label=app=web",
        ]),
        "",
    );
    assert!(!folder.has("ran") && folder.read("conf") == "first\nlevel warn\n");
    finished
}

#[test]
fn a_folder_is_followed_and_a_broken_file_keeps_what_it_last_held() {
    let folder = Folder::new();
    folder.write("config.yaml", APP);
    folder.write("generics/g.yaml", GENERIC);
    folder.write(
        "generics/kustomization.yml",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization",
    );
    let mut running = sidecar(&folder);
    for (text, words) in [
        ("", "g.yaml: the file is empty"),
        (
            &*GENERIC.replace("selector", "selecter"),
            "did you mean `selector`?",
        ),
    ] {
        folder.write("generics/g.yaml", text);
        running.expect_log(words);
    }
    running.terminate();
    let _running = sidecar(&folder);
    assert_eq!(folder.lines("ran"), ["enable", "reload"]);
    folder.write(
        "generics/g.yaml",
        format!("{GENERIC}      level: info\n  ttl: 1h\n"),
    );
    eventually_eq(|| folder.lines("ran").split_off(2), ["set info", "reload"]);
    folder.remove("generics/g.yaml");
    eventually_eq(
        || folder.lines("ran").split_off(4),
        ["set warn", "disable", "reload"],
    );
}

#[test]
fn a_busy_file_beside_the_config_holds_nothing_up() {
    let folder = Folder::new();
    folder.write("config.yaml", APP);
    folder.write("generics/.keep", "");
    let _running = sidecar(&folder);
    let _busy = Program::start(
        folder
            .command("sh")
            .args(["-c", "while :; do : > a; : > b; done"]),
    );
    // In place, as an editor may.
    std::fs::write(folder.path("generics/g.yaml"), GENERIC).unwrap();
    eventually_eq(|| folder.lines("ran"), ["enable", "reload"]);
}

#[test]
fn plan_prints_diffs_and_commands_and_runs_nothing() {
    let config = format!(
        "{APP}files: [{{path: conf, template: \"first\\nlevel {{{{ parameters.level }}}}\\n\"}}]"
    );
    let elsewhere = GENERIC
        .replace("name: g", "name: h")
        .replace("app: web", "app: db");
    let expected = "service app\n--- conf\n+++ conf\n@@ -1,2 +1,2 @@\n first\n-level warn\n+level debug\n\
        set of level: ./act set debug\nenable of trace: ./act enable\nreload of app: ./act reload\n\n\
        generic g: Applied: the original value of trace is not known, and an undo takes it to be off\n\
        generic h: not for this pod: it selects other pods\n";
    assert_eq!(
        plan(
            &config,
            format!("{GENERIC}      level: debug\n---\n{elsewhere}")
        )
        .ok(),
        expected
    );
    let rejected = plan(&config, format!("{GENERIC}      level: off\n"));
    assert!(
        rejected.code == Some(1)
            && rejected
                .stdout
                .contains("Rejected: level: YAML read the value as the boolean false; quote it")
    );
}

#[test]
fn plan_shows_that_a_new_env_restarts_the_child_of_exec() {
    let output =
        plan("service: app\nenv: {TRACE: '{{ parameters.trace }}'}\nparameters: {trace: {default: false}}", GENERIC)
            .ok();
    assert!(
        output.starts_with("service app\nenv TRACE=true\nrestart of app: restart the child\n"),
        "{output}"
    );
}

#[test]
fn files_as_people_save_them_work_like_clean_ones() {
    let clean = plan(APP, GENERIC).ok();
    let ways_to_save: [fn(&str) -> Vec<u8>; 7] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("# a comment\n---\n{text}\n---\n# nothing\n...\n").into(),
        |text| {
            text.replace("true", "True")
                .replace('\n', "  # why\n")
                .into()
        },
        |text| text.trim_end().into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    for save in ways_to_save {
        assert_eq!(plan(save(APP), save(GENERIC)).ok(), clean);
    }
    let list = format!(
        "apiVersion: v1\nkind: List\nitems:\n- {}",
        GENERIC.replace('\n', "\n  ")
    );
    let anchors = "service: app\nparameters:\n  other: &base {enable: x, disable: ./act disable}\n  trace: {<<: *base, enable: ./act enable}\nreload: ./act reload";
    assert_eq!(plan(anchors, list).ok(), clean);
    assert!(
        plan(b"service: app\n# gr\xf6\xdfe", GENERIC)
            .failed()
            .contains("config.yaml:2: this is not UTF-8")
    );
}

#[test]
fn each_limit_is_refused_by_name_within_a_cap_on_memory_and_time() {
    let mut alias_bomb = "- &a0 [lol]\n".to_owned();
    for level in 0..30 {
        alias_bomb += &format!("- &a{} [*a{level}, *a{level}, *a{level}]\n", level + 1);
    }
    let mut many_parameters = GENERIC.to_owned();
    for number in 0..256 {
        many_parameters += &format!("      p{number}: x\n");
    }
    let table = [
        (
            format!("{APP}#{}", "x".repeat(4 << 20)),
            GENERIC.to_owned(),
            "over the limit of 4 MiB",
        ),
        (
            alias_bomb.clone(),
            GENERIC.to_owned(),
            "with its aliases expanded",
        ),
        (APP.to_owned(), alias_bomb, "with its aliases expanded"),
        ("[".repeat(100_000), GENERIC.to_owned(), "limit"),
        (
            APP.to_owned(),
            many_parameters,
            "257 parameters are over the limit of 256",
        ),
        (
            APP.to_owned(),
            format!("{GENERIC}      level: {}\n", "x".repeat(65_537)),
            "over the limit of 64 KiB",
        ),
    ];
    for (config, generics, words) in table {
        let folder = Folder::new();
        folder.write("c.yaml", config);
        folder.write("g.yaml", generics);
        let mut capped = folder.command("prlimit");
        capped.args([
            "--data=268435456",
            "--cpu=20",
            env!("CARGO_BIN_EXE_configurator"),
            "plan",
            "--config=c.yaml",
            "--generics=g.yaml",
        ]);
        let Finished {
            code,
            stdout,
            stderr,
        } = finish(capped.arg("--label=app=web"), "");
        assert!(
            code == Some(1) && format!("{stdout}{stderr}").contains(words),
            "{words}: {code:?} {stdout}{stderr}"
        );
    }
}

#[test]
fn check_passes_the_shipped_configs_and_names_the_line_of_a_mistake() {
    let folder = Folder::new();
    let shipped = ["nginx", "haproxy", "redis", "spring-boot", "s6"]
        .map(|name| repository(&format!("config/{name}.yaml")));
    let listing = finish(folder.configurator().arg("check").args(shipped), "").ok();
    assert!(
        listing.contains("  parameter rate_limit: an integer from 0 to 1000000 (default \"0\")\n"),
        "{listing}"
    );
    folder.write("config.yaml", APP.replace("disable:", "disabel:"));
    for words in [&["check", "config.yaml"][..], &["-config", "config.yaml"]] {
        let error = finish(folder.configurator().args(words), "").failed();
        assert_eq!(
            error,
            "error: config.yaml:4: unknown key `disabel`; did you mean `disable`?\n"
        );
    }
    folder.write("config.yaml", APP);
    let mut sidecar = folder.configurator();
    sidecar.env_remove("KUBECONFIG").env("HOME", folder.root());
    let error = finish(sidecar.arg("--config=config.yaml"), "").failed();
    assert!(error.contains("found no cluster: pass --kubeconfig"));
}

fn check(config: &str) -> Finished {
    let folder = Folder::new();
    folder.write("config.yaml", config);
    finish(folder.configurator().args(["check", "config.yaml"]), "")
}

#[test]
fn check_only_warns_of_what_run_starts_with() {
    let config =
        format!("{APP}files: [{{path: f, template: '{{{{ parameters.level.no.such }}}}'}}]");
    let checked = check(&config);
    assert!(
        checked.stderr.contains("\nwarning: with its defaults, "),
        "{}",
        checked.stderr
    );
    checked.ok();

    let folder = Folder::new();
    folder.write("config.yaml", config);
    folder.write("generics/.keep", "");
    let flags = [
        "--config=config.yaml",
        "--generics=generics",
        "--state-dir=state",
    ];
    let mut running = Program::start(folder.configurator().args(flags));
    running.expect_log("undefined value");
    assert!(running.is_running());
}

#[test]
fn check_says_when_only_exec_takes_a_config() {
    let for_exec = "service: app\nreload: {signal: HUP}\n";
    let checked = check(for_exec);
    assert!(
        checked
            .stderr
            .contains("config.yaml:2: only `configurator exec` takes this config"),
        "{}",
        checked.stderr
    );
    assert!(
        checked
            .ok()
            .contains("process: the child of `configurator exec`")
    );

    let error = check(&format!("{for_exec}verify: []\n")).failed();
    assert!(
        error.contains("config.yaml:2: the service has no process"),
        "{error}"
    );
    assert!(
        error.contains("config.yaml:3: the command is empty"),
        "{error}"
    );
}

#[test]
fn an_installed_copy_runs_the_demo() {
    let folder = Folder::new();
    finish(folder.configurator().args(["install", "bin"]), "").ok();
    let output = finish(
        Command::new(repository("scripts/demo")).arg(folder.path("bin/configurator")),
        "",
    )
    .ok();
    let levels: Vec<_> = output
        .lines()
        .filter_map(|line| Some(line.split_once("logging at level ")?.1))
        .collect();
    assert_eq!(levels, ["warn", "debug", "warn"]);
}
