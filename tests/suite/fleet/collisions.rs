//! Two operators in one incident, beside Generics that are kept in Git.

use std::{path::PathBuf, process::Command};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    helpers::{assert_contains, assert_row, command, documented_rules, run},
    terminal::{QUESTION, Terminal},
};
use crate::support::{Finished, Namespace, TestPod, eventually_eq, finish, generic, wrapped};

const CONFIG: &str = r#"
service: web
parameters:
  level:
    type: enum
    values: [debug, info, warn]
    default: warn
    set: test ! -e broken && printf {{ value }} > level && echo {{ value }} >> changes
  pool:
    type: integer
    default: 10
    set: printf {{ value }} > pool
"#;

/// A user with the least rights that the docs give an operator.
struct Operator {
    namespace: Namespace,
    kubeconfig: PathBuf,
    name: String,
}

impl Operator {
    fn named(pod: &TestPod, name: &str) -> Self {
        let namespace = pod.namespace.clone();
        Self {
            kubeconfig: namespace.account(name, documented_rules("An operator")),
            name: format!("system:serviceaccount:{}:{name}", namespace.name),
            namespace,
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = command(&self.namespace, line);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    fn run(&self, line: &str) -> Finished {
        finish(&mut self.command(line), "")
    }

    /// Asserts that it succeeds in a pipe, and gives what it says on stderr.
    #[track_caller]
    fn notices_of(&self, line: &str) -> String {
        let finished = self.run(line);
        let notices = finished.stderr.clone();
        finished.ok();
        notices
    }

    fn on_terminal(&self, line: &str) -> Terminal {
        Terminal::start(&self.command(line), "")
    }
}

fn start() -> (TestPod, Operator, Operator) {
    let pod = TestPod::start(CONFIG);
    pod.expect_service("Ready", "");
    let ann = Operator::named(&pod, "ann");
    let bob = Operator::named(&pod, "bob");
    (pod, ann, bob)
}

/// Makes a Generic of the priority -100 with this metadata, which sets `pool`.
fn create_in_git(pod: &TestPod, name: &str, key: &str, marks: Value) {
    let manifest = generic(name).service("web").set("pool", 20);
    let mut manifest = manifest.spec("priority", -100).0;
    manifest["metadata"][key] = marks;
    pod.namespace.create("generics", manifest);
    pod.expect_state(name, "Applied");
}

fn names(namespace: &Namespace) -> Vec<Value> {
    let list = namespace.get("generics");
    let items = list["items"].as_array().unwrap().iter();
    items.map(|item| item["metadata"]["name"].clone()).collect()
}

fn spec_in_status(namespace: &Namespace, name: &str) -> Value {
    let status = run(namespace, &format!("status {name} -o json")).ok();
    serde_json::from_str::<Value>(&status).unwrap()["generics"][0]["spec"].take()
}

#[test]
fn set_asks_before_it_replaces_a_colleagues_generic_and_only_on_a_terminal() {
    const ANNS: &str = "set web level=debug --all --for 1h --reason INC-42";
    const BOBS: &str = "set web level=info --all";
    let (pod, ann, bob) = start();
    let words = format!("replaces level=debug, set by {} for INC-42, ", ann.name);
    assert_eq!(ann.notices_of(ANNS), "");

    for refusal in ["n\n", "\n", "\x04"] {
        let mut terminal = bob.on_terminal(BOBS);
        assert_contains(&terminal.expect_questions(1), &words);
        terminal.press(refusal);
        assert_contains(&terminal.expect_exit(1), "Nothing was set.");
        assert_eq!(pod.read("level"), "debug");
    }

    // Ann changes it again while Bob reads the question, so his yes was to something else.
    let mut terminal = bob.on_terminal(BOBS);
    terminal.expect_questions(1);
    let own = ann.on_terminal("set web level=warn --all --for never --reason INC-43");
    assert_contains(&own.expect_exit(0), "replaces level=debug, set by you");
    terminal.press("y\n");
    assert_contains(&terminal.expect_questions(2), "for INC-43, no expiry");
    terminal.press("yes\n");
    terminal.expect_exit(0);
    assert_eq!(pod.read("level"), "info");
    assert_eq!(bob.notices_of(BOBS), "", "a repeat replaces nothing");

    for unasked in ["--yes", "| cat", "< /dev/null"] {
        ann.run(ANNS).ok();
        let screen = Terminal::start(&bob.command(BOBS), unasked).expect_exit(0);
        assert_contains(&screen, &words);
        assert!(!screen.contains(QUESTION), "{unasked}: {screen}");
        assert_eq!(pod.read("level"), "info");
    }
}

#[test]
fn the_later_of_two_sets_wins_however_soon_it_follows_and_whatever_its_name() {
    let (pod, ann, _bob) = start();
    for (name, pool) in [("z", "20"), ("y", "30"), ("x", "40")] {
        ann.run(&format!("set web pool={pool} --all --name {name}"))
            .ok();
        assert_eq!(pod.read("pool"), pool);
    }
}

#[test]
fn a_dry_run_foretells_what_set_then_does() {
    let (pod, ann, bob) = start();
    let flux = json!({"kustomize.toolkit.fluxcd.io/name": "shop"});
    create_in_git(&pod, "base", "labels", flux);
    ann.run("set web level=debug --all --name anns --priority 5")
        .ok();
    let before = pod.namespace.get("generics")["items"].take();

    let line = "set web level=info pool=50 --all --name bobs";
    let preview = bob.on_terminal(&format!("{line} --dry-run")).expect_exit(0);
    assert_row(&preview, "level debug debug web-0 loses to anns");
    assert_row(&preview, "pool 20 50 web-0 overrides base");
    assert_row(
        &preview,
        "generic/bobs created, until it is unset (dry run)",
    );
    let preview = bob.run("set web pool=30 --all --name anns --dry-run").ok();
    assert_row(&preview, "level debug warn web-0 no longer set");
    assert_eq!(pod.namespace.get("generics")["items"], before);

    let said = bob.run(line).failed();
    assert_contains(
        &said,
        "overrides pool=20, managed by Flux, no expiry, priority -100 (Generic base on web-0)",
    );
    assert_contains(&said, &format!("loses to level=debug, set by {}", ann.name));
    assert_eq!([pod.read("level"), pod.read("pool")], ["debug", "50"]);
}

#[test]
fn unset_lists_what_is_not_the_users_own_and_mine_leaves_it() {
    let (pod, ann, bob) = start();
    let argo = json!({"argocd.argoproj.io/tracking-id": "shop:rtcfg.dvext.io/Generic:shop/base"});
    create_in_git(&pod, "base", "annotations", argo);
    ann.run("set web level=debug --all --name anns --reason INC-42")
        .ok();
    bob.run("set web pool=50 --all --name bobs").ok();

    let mut terminal = bob.on_terminal("unset --service web");
    let screen = terminal.expect_questions(1);
    assert_contains(
        &screen,
        &format!("removes level=debug, set by {} for INC-42", ann.name),
    );
    assert_contains(&screen, "(Generic base on web-0); Argo CD may put it back");
    assert!(!screen.contains("bobs"), "{screen}");
    terminal.press("n\n");
    assert_contains(&terminal.expect_exit(1), "add --mine");
    assert_eq!(names(&pod.namespace), ["anns", "base", "bobs"]);

    let screen = bob.on_terminal("unset --service web --mine").expect_exit(0);
    assert_contains(&screen, "leaves level=debug");
    assert_eq!(names(&pod.namespace), ["anns", "base"]);
    assert_eq!([pod.read("level"), pod.read("pool")], ["debug", "20"]);

    assert_contains(&bob.notices_of("unset --all"), "removes level=debug");
    assert_eq!([pod.read("level"), pod.read("pool")], ["warn", "10"]);
}

#[test]
fn unset_of_a_parameter_takes_it_out_of_every_generic_and_keeps_the_others() {
    let (pod, ann, bob) = start();
    let namespace = &pod.namespace;
    ann.run("set web level=info pool=50 --all --name both --reason INC-42")
        .ok();
    bob.run("set web level=debug --all --name level --priority 1")
        .ok();
    assert_contains(
        &ann.run("unset web levle").failed(),
        "did you mean `level`?",
    );

    let output = ann.run("unset web level").ok();
    assert_row(&output, "generic/level deleted");
    assert_row(&output, "generic/both updated; it no longer sets level");
    assert_eq!([pod.read("level"), pod.read("pool")], ["warn", "50"]);
    assert_eq!(pod.read("changes"), "info\ndebug\nwarn\n");
    let spec = spec_in_status(namespace, "both");
    assert_eq!([&spec["setBy"], &spec["reason"]], [&ann.name, "INC-42"]);
    assert_contains(&ann.run("unset web level").ok(), "Nothing to unset");

    ann.run("set web level=info pool=50 --all --name both").ok();
    pod.write("broken", "");
    for attempt in ["edits it", "finds it edited"] {
        let failure = bob.run("unset web level").failed();
        assert!(
            failure.contains("Failed on 1 of 1 pod"),
            "{attempt}: {failure}"
        );
    }
    pod.remove("broken");
    eventually_eq(|| pod.read("level"), "warn");
    assert_eq!(spec_in_status(namespace, "both")["setBy"], Value::Null);

    // The names of Generics go first.
    bob.run("set web level=debug --all --name web").ok();
    assert_contains(
        &bob.run("unset web pool").failed(),
        "unset --service web pool",
    );
    bob.run("unset --service web pool").ok();
    bob.run("set web pool=30 --all --name pool").ok();
    bob.run("unset web pool").ok();
    assert!(names(namespace).is_empty());
}

#[test]
fn extend_changes_only_the_expiry_and_names_nobody_wrongly() {
    let (pod, ann, bob) = start();
    let namespace = &pod.namespace;
    let expiry =
        |spec: &Value| -> Timestamp { spec["expiresAt"].as_str().unwrap().parse().unwrap() };
    ann.run("set web level=debug --all --name debug --for 15m --priority 5 --reason INC-42")
        .ok();
    let mut expected = spec_in_status(namespace, "debug");

    let mut terminal = bob.on_terminal("extend debug 1d");
    assert_contains(&terminal.expect_questions(1), "extends level=debug, set by");
    terminal.press("y\n");
    assert_contains(&terminal.expect_exit(0), "generic/debug extended, until");

    let spec = spec_in_status(namespace, "debug");
    expected["expiresAt"] = json!(expiry(&expected) + SignedDuration::from_hours(24));
    for field in ["expiresAt", "parameters", "priority", "setBy", "reason"] {
        assert_eq!(spec[field], expected[field], "{field}");
    }
    assert_eq!(pod.read("changes"), "debug\n");
    let preview = ann
        .run("set web level=info --all --name debug --dry-run")
        .ok();
    assert_contains(
        &preview,
        &format!("set by you for INC-42, extended by {}", bob.name),
    );

    // Someone else's patch ends it, by a `ttl` that an extension must not leave in place.
    namespace.patch("generics/debug", json!({"spec": {"ttl": "1ms"}}));
    pod.expect_state("debug", "Expired");
    ann.run("extend debug 1h").ok();
    assert_eq!(pod.read("level"), "debug");
    let spec = spec_in_status(namespace, "debug");
    assert_eq!(spec["setBy"], Value::Null);
    assert!(expiry(&spec) > Timestamp::now() + SignedDuration::from_mins(55));

    ann.run("set web pool=50 --all --name lasting").ok();
    assert_contains(&ann.run("extend lasting 1h").ok(), "made temporary, until");
    let spec = spec_in_status(namespace, "lasting");
    assert!(expiry(&spec) < Timestamp::now() + SignedDuration::from_mins(61));
    assert_contains(
        &ann.run("extend debgu 1h").failed(),
        "did you mean `debug`?",
    );
}

#[test]
fn an_expiry_goes_by_the_clusters_clock_and_not_by_the_operators() {
    let (pod, ann, _) = start();
    let half_an_hour_ahead = ["faketime", "--exclude-monotonic", "-f", "+30m"];
    let mut set = ann.command("set web level=debug --all --name debug --for 1h");
    set.current_dir(pod.root());

    finish(&mut wrapped(&half_an_hour_ahead, &set), "").ok();

    let spec = spec_in_status(&pod.namespace, "debug");
    let expiry: Timestamp = spec["expiresAt"].as_str().unwrap().parse().unwrap();
    let left = expiry.duration_since(Timestamp::now());
    // An expiry is rounded to the nearest second.
    let longest = SignedDuration::from_hours(1) + SignedDuration::from_secs(1);
    assert!(left.is_positive() && left <= longest, "{left}");
}
