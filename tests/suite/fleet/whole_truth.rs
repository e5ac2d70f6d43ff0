//! What `status` and the controller say of pods without a sidecar, of undos that are stuck, and of expired Generics.

use serde_json::{Value, json};

use super::{
    helpers::{
        Controller, assert_contains, assert_row, command, create_generic, expect_status, run,
    },
    web::WebPod,
};
use crate::support::{
    Namespace, Program, configurator, eventually, eventually_eq, finish, generic,
    released_configurator,
};

fn applied_condition(namespace: &Namespace, name: &str) -> String {
    let generic = namespace.get(&format!("generics/{name}"));
    let mut conditions = generic["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    match conditions.find(|condition| condition["type"] == "Applied") {
        Some(applied) => format!("{} {}", applied["status"], applied["reason"]).replace('"', ""),
        None => String::new(),
    }
}

#[test]
fn a_selected_pod_without_a_sidecar_is_named_until_it_goes() {
    let namespace = Namespace::new();
    let _pods: [WebPod; 1] = WebPod::fleet(&namespace);
    let controller = Controller::start(&namespace);
    create_generic(&namespace, "debug", "debug");
    let wait = ["wait", "generic/debug", "--for=condition=Applied"];
    namespace.kubectl(&wait, "").ok();
    run(&namespace, "status --require-all").ok();
    let watch = Program::start(&mut command(&namespace, "status --watch"));
    watch.expect_log("1/1");

    let bare = ["bare-0", "bare-1", "bare-2", "bare-3"];
    for name in bare {
        namespace.create_pod(name, json!({"app": "web"}));
    }
    namespace.create_pod("unrelated", json!({"app": "db"}));
    namespace.patch(
        "pods/bare-0/status",
        json!({"status": {"phase": "Running"}}),
    );
    watch.expect_log("1/5");
    let unreported = || namespace.get("generics/debug")["status"]["unreported"].take();
    eventually_eq(unreported, json!({"count": 4, "pods": bare}));
    assert_eq!(applied_condition(&namespace, "debug"), "False Unreported");
    expect_status(&namespace, "debug", "Ready Applied 1/1");

    let table = run(&namespace, "status").ok();
    assert_row(&table, "debug bare-0 Unreported it has no sidecar");
    assert_row(
        &table,
        "debug bare-1,bare-2,bare-3 Unreported it is still Pending",
    );
    namespace.patch(
        "pods/bare-0/status",
        json!({"status": {"phase": "Pending"}}),
    );
    assert_row(
        &run(&namespace, "status").ok(),
        "debug bare-0,bare-1,bare-2 +1",
    );
    assert_row(
        &run(&namespace, "status -o wide").ok(),
        "debug bare-0,bare-1,bare-2,bare-3 Unreported",
    );
    assert_contains(
        &run(&namespace, "status debug --require-all").failed(),
        "4 selected pods have not reported",
    );
    let of_one = run(&namespace, "status --pod web-0 --require-all").ok();
    assert_row(&of_one, "debug web level=debug app=web 1/1 Applied");
    assert_row(
        &run(&namespace, "status --pod bare-1").ok(),
        "debug bare-1 Unreported",
    );
    assert_contains(
        &run(&namespace, "status --pod web-9").failed(),
        "did you mean `web-0`?",
    );

    // The last release reads today's reports and statuses.
    let released = |arguments: &[&str]| {
        let mut command = released_configurator();
        command
            .args(arguments)
            .args(["--namespace", &namespace.name]);
        command.env("KUBECONFIG", namespace.cluster.kubeconfig());
        command.env("POD_NAMESPACE", "default");
        command
    };
    assert_row(
        &finish(&mut released(&["status"]), "").ok(),
        "debug web level=debug app=web 1/5 Applied",
    );

    for name in bare {
        namespace.delete("pod", name);
    }
    eventually_eq(unreported, Value::Null);
    assert_eq!(applied_condition(&namespace, "debug"), "True Applied");

    drop(controller);
    let _released_controller = Program::start(&mut released(&["controller"]));
    namespace.patch("generics/debug", json!({"spec": {"priority": 1}}));
    expect_status(&namespace, "debug", "Ready Applied 1/1");
}

#[test]
fn a_stuck_undo_is_shown_once_with_what_is_still_in_effect() {
    let namespace = Namespace::new();
    let [pod] = WebPod::fleet(&namespace);
    run(&namespace, "set web level=debug --all --name debug").ok();
    pod.break_level("warn");
    run(&namespace, "unset debug").failed();

    let table = run(&namespace, "status").ok();
    assert_row(&table, "debug web level=debug (deleted) - Failed");
    assert_eq!(table.matches("the disk is full").count(), 1, "{table}");
    let status: Value = serde_json::from_str(&run(&namespace, "status -o json").ok()).unwrap();
    assert_eq!(
        status["generics"][0]["notUndone"],
        json!({"service": "web", "values": ["level=debug"]})
    );
}

#[test]
fn the_controller_deletes_only_what_set_made_once_it_has_expired_and_is_undone() {
    let namespace = Namespace::new();
    let [pod] = WebPod::fleet(&namespace);
    for name in ["adopted", "expired", "lasting"] {
        run(
            &namespace,
            &format!("set web level=warn --all --name {name}"),
        )
        .ok();
    }
    run(
        &namespace,
        "set web level=debug --all --name stuck --priority 1",
    )
    .ok();
    let manifest = |name| generic(name).service("web").set("level", "warn");
    namespace
        .kubectl(
            &["apply", "--server-side", "-f-"],
            &manifest("adopted").to_string(),
        )
        .ok();
    namespace.create("generics", manifest("by-hand").0);
    let expire = |name: &str, ttl: &str| {
        namespace.patch(&format!("generics/{name}"), json!({"spec": {"ttl": ttl}}));
    };
    for name in ["adopted", "by-hand", "expired"] {
        expire(name, "1ms");
    }
    pod.break_level("warn");
    expire("stuck", "1ms");

    let mut controller = configurator();
    controller.args([
        "controller",
        "--delete-expired-after=1s",
        "--namespace",
        &namespace.name,
    ]);
    controller.env("KUBECONFIG", namespace.cluster.kubeconfig());
    let _controller = Program::start(controller.env("POD_NAMESPACE", &namespace.name));
    let names = || {
        namespace
            .kubectl(
                &["get", "generics", "-o=jsonpath={.items[*].metadata.name}"],
                "",
            )
            .ok()
    };
    eventually_eq(names, "adopted by-hand lasting stuck");
    eventually("the stuck undo", || {
        applied_condition(&namespace, "stuck") == "False Failed"
    });
    eventually_eq(|| applied_condition(&namespace, "by-hand"), "False Expired");

    pod.repair_level("warn");
    eventually_eq(names, "adopted by-hand lasting");
}
