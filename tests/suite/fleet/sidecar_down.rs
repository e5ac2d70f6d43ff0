//! A value is live for as long as its pod has not undone it, whatever has become of the sidecar or its journal.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::helpers::{Controller, assert_contains, expect_status, report_as, run};
use crate::support::{APP, Cluster, Namespace, Relay, TestPod, eventually, generic, wrapped};

#[test]
fn a_generic_is_not_expired_while_a_pod_whose_sidecar_is_down_has_its_value() {
    for has_pod_that_is_up in [false, true] {
        let namespace = Namespace::new();
        let [mut down, mut up] = ["down", "up"].map(|name| TestPod::named(&namespace, name, APP));
        down.start_sidecar();
        if has_pod_that_is_up {
            up.start_sidecar();
        }
        let _controller = Controller::start(&namespace);
        down.apply(generic("g").set("trace", true));
        down.expect_state("g", "Applied");
        down.kill_sidecar();

        // The sidecar's last report is of the generation that expires, however slow this machine is.
        let expiry = Timestamp::now() + SignedDuration::from_secs(1);
        down.apply(
            generic("g")
                .set("trace", true)
                .spec("expiresAt", expiry.to_string()),
        );
        report_as(
            &namespace,
            "down",
            &namespace.get("generics/g"),
            "Applied",
            "",
        );

        let unconfirmed = "down: it has expired, but the pod's sidecar has not confirmed the undo";
        eventually("the conditions to name the pod", || {
            namespace.get("generics/g")["status"]
                .to_string()
                .contains(unconfirmed)
        });
        let pods = 1 + usize::from(has_pod_that_is_up);
        expect_status(&namespace, "g", &format!("Reconciling Waiting 0/{pods}"));
        assert_contains(
            &run(&namespace, "status").stdout,
            "has not confirmed the undo",
        );
        assert_contains(
            &run(&namespace, "unset g --yes --timeout=1s").failed(),
            "down: not undone yet",
        );
    }
}

#[test]
fn without_a_state_folder_the_journal_survives_a_restart_in_shared_memory() {
    let mut pod = TestPod::new(APP);
    let start = |pod: &mut TestPod| {
        let mut sidecar = pod.configurator();
        sidecar.args(["run", "--config=config.yaml", "--listen=127.0.0.1:0"]);
        sidecar.envs([
            ("POD_NAME", &pod.name),
            ("POD_NAMESPACE", &pod.namespace.name),
        ]);
        sidecar.env("KUBECONFIG", &pod.kubeconfig);
        let mounts = r#"mkdir -p shm; mount --bind shm /dev/shm; mount -t tmpfs -o ro none /var/lib; exec "$@""#;
        pod.launch(&mut wrapped(
            &["unshare", "--mount", "sh", "-ec", mounts, "-"],
            &sidecar,
        ));
        pod.sidecar().expect_log(" ready\n");
    };
    start(&mut pod);
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    pod.kill_sidecar();
    pod.namespace.delete("configreport", "web-0");
    pod.delete("g");

    start(&mut pod);

    pod.expect_ran(["disable", "reload"]);
}

const SERVER: &str = "
service: app
parameters:
  trace: {enable: ./act enable, disable: ./act disable}
  size: {type: string, get: cat size, set: 'numfmt --from=iec {{ value }} > size'}
  password: {type: string, get: cat password, set: 'echo {{ value }} > password'}";

/// Applies a Generic of each parameter's name, and restarts the sidecar without its journal.
fn lose_journal(meanwhile: impl FnOnce(&mut TestPod)) -> TestPod {
    let mut pod = TestPod::new(SERVER);
    pod.write("size", "1024\n");
    pod.write("password", "hunter2\n");
    pod.start_sidecar();
    pod.apply(generic("trace").set("trace", true));
    pod.apply(generic("size").set("size", "64K"));
    pod.apply(generic("password").set("password", "guest"));
    for name in ["trace", "size", "password"] {
        pod.expect_state(name, "Applied");
    }
    eventually("the readings", || {
        let readings = pod.report()["services"][0]["readings"].to_string();
        readings.contains(r#""original":"1024""#) && readings.contains(r#""value":"65536""#)
    });
    pod.take_ran();
    pod.kill_sidecar();
    std::fs::remove_dir_all(pod.path("state")).unwrap();
    meanwhile(&mut pod);
    pod.start_sidecar();
    pod
}

#[test]
fn a_sidecar_that_has_lost_its_journal_undoes_what_its_report_lists_or_says_that_it_cannot() {
    let delete_all = |pod: &TestPod| {
        ["trace", "size", "password"]
            .into_iter()
            .for_each(|name| pod.delete(name))
    };
    for is_deleted_while_down in [true, false] {
        let pod = lose_journal(|pod| {
            if is_deleted_while_down {
                delete_all(pod);
            }
        });
        if !is_deleted_while_down {
            pod.expect_ran(["enable"]);
            delete_all(&pod);
        }

        let message = pod.expect_state("password", "Failed");
        assert_contains(
            &message,
            "not undone: the original value of password is unknown",
        );
        pod.expect_file("size", "1024\n");
        pod.expect_ran(["disable"]);
        assert_contains(&run(&pod.namespace, "status").stdout, "password is unknown");
    }
}

#[test]
fn a_lost_journal_waits_for_the_report_when_the_server_is_slow_to_give_it() {
    let relay = Relay::start(&Cluster::shared());
    // Longer than a service's first round is held.
    relay.throttle_once(&["GET", "configreports/web-0"], Duration::from_secs(5));
    let pod = lose_journal(|pod| pod.kubeconfig = relay.kubeconfig().to_owned());

    pod.expect_ran(["enable"]);
    pod.delete("size");

    pod.expect_file("size", "1024\n");
    relay.expect_throttles_obeyed();
}

#[test]
fn a_value_that_neither_the_journal_nor_the_config_knows_is_named() {
    let pod = lose_journal(|pod| pod.write("config.yaml", SERVER.replace("  trace:", "  other:")));

    pod.expect_service("Ready", "trace, which trace had set, cannot be undone");
}
