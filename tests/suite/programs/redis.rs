//! config/redis.yaml, against Redis.

use std::fs;

use configurator_api::agent::MOUNTS_VARIABLE;
use serde_json::json;

use super::pod_with;
use crate::support::{
    Generic, Program, TestPod, eventually, eventually_eq, finish, free_port, generic, start_redis,
};

const MB_64: &str = "67108864";
const GB_1: &str = "1073741824";

fn redis_pod() -> TestPod {
    redis_pod_with(&[])
}

fn redis_pod_with(more_edits: &[(&str, &str)]) -> TestPod {
    let edits = [("-server$'", "-server$'\n  cmdline: FOLDER")];
    pod_with("config/redis.yaml", &[&edits, more_edits].concat())
}

/// With a redis.conf of its own, which is made the first time.
fn start_with_file(pod: &TestPod) -> Program {
    if !pod.has("redis.conf") {
        let socket = pod.path("redis.sock");
        let own = "port 0\nsave \"\"\nmaxmemory 1gb";
        pod.write(
            "redis.conf",
            format!("unixsocket {}\n{own}\n", socket.display()),
        );
    }
    let redis = Program::start(pod.command("redis-server").arg("redis.conf"));
    redis.expect_log("eady to accept connections");
    redis
}

fn cli(pod: &TestPod, command: &str) -> String {
    let mut cli = pod.command("redis-cli");
    cli.args(["-e", "-s", "redis.sock"])
        .args(command.split(' '));
    finish(&mut cli, "").ok()
}

#[track_caller]
fn limit(pod: &TestPod, maxmemory: &str) {
    pod.apply(for_redis("limit").set("maxmemory", maxmemory));
    pod.expect_state("limit", "Applied");
}

#[track_caller]
fn undo_limit(pod: &TestPod) {
    pod.delete("limit");
    pod.expect_undone("limit");
}

fn start_on_socket(pod: &TestPod, maxmemory: &str) -> Program {
    let socket = pod.path("redis.sock");
    // The config finds the process by this path in its title.
    let arguments = [
        "--port",
        "0",
        "--unixsocket",
        socket.to_str().unwrap(),
        "--maxmemory",
        maxmemory,
    ];
    start_redis(pod, &arguments)
}

/// Empty while Redis does not answer.
fn config_get(pod: &TestPod, name: &str) -> String {
    let mut command = pod.command("redis-cli");
    command.args(["-s", "redis.sock", "config", "get", name]);
    let answer = finish(&mut command, "").stdout;
    answer.lines().nth(1).unwrap_or_default().to_owned()
}

fn all_settings(pod: &TestPod) -> [String; 3] {
    ["maxmemory", "maxmemory-policy", "slowlog-log-slower-than"].map(|name| config_get(pod, name))
}

fn for_redis(name: &str) -> Generic {
    generic(name).service("redis")
}

#[test]
fn values_return_to_what_they_were_also_after_an_edit_and_a_kill() {
    let mut pod = redis_pod();
    let _redis = start_on_socket(&pod, "12345678");
    pod.start_sidecar();
    let tuning = for_redis("tuning")
        .set("maxmemory_policy", "allkeys-lru")
        .set("slowlog_micros", -1);

    pod.apply(tuning.clone().set("maxmemory", "100mb"));
    eventually_eq(|| all_settings(&pod), ["104857600", "allkeys-lru", "-1"]);
    pod.apply(tuning.set("maxmemory", "1gb"));
    pod.expect_state("tuning", "Applied");
    assert_eq!(config_get(&pod, "maxmemory"), "1073741824");

    pod.kill_sidecar();
    pod.start_sidecar();
    pod.delete("tuning");
    eventually_eq(|| all_settings(&pod), ["12345678", "noeviction", "10000"]);
}

#[test]
fn a_redis_without_a_memory_limit_goes_back_to_none() {
    let mut pod = redis_pod();
    let _redis = start_on_socket(&pod, "0");
    pod.start_sidecar();

    pod.apply(for_redis("limit").set("maxmemory", "100mb"));
    eventually_eq(|| config_get(&pod, "maxmemory"), "104857600");
    pod.delete("limit");
    eventually_eq(|| config_get(&pod, "maxmemory"), "0");
}

#[test]
fn a_new_process_is_set_again_and_goes_back_to_its_own_value() {
    let mut pod = redis_pod();
    pod.start_sidecar();
    pod.apply(for_redis("limit").set("maxmemory", "100mb"));
    let message = pod.expect_state("limit", "Waiting");
    assert_eq!(message, "waiting for the process");
    let first = start_on_socket(&pod, "11111111");
    pod.expect_state("limit", "Applied");

    drop(first);
    pod.expect_state("limit", "Waiting");
    let _second = start_on_socket(&pod, "22222222");
    eventually_eq(|| config_get(&pod, "maxmemory"), "104857600");

    pod.delete("limit");
    eventually_eq(|| config_get(&pod, "maxmemory"), "22222222");
}

#[test]
fn sentinel_is_not_followed_and_redis_gets_its_value_after_each_restart() {
    let mut pod = redis_pod();
    let socket = pod.path("sentinel.sock");
    pod.write(
        "sentinel.conf",
        format!("port 0\nunixsocket {}\n", socket.display()),
    );
    let sentinel = Program::start(
        pod.command("redis-server")
            .args(["sentinel.conf", "--sentinel"]),
    );
    sentinel.expect_log("Sentinel ID");
    pod.start_sidecar();
    pod.apply(for_redis("limit").set("maxmemory", "64mb"));

    for _ in 0..3 {
        pod.expect_state("limit", "Waiting");
        let redis = start_on_socket(&pod, "0");
        pod.expect_state("limit", "Applied");
        assert_eq!(config_get(&pod, "maxmemory"), MB_64);
        assert_eq!(pod.report()["services"][0]["pid"], redis.pid());
    }
}

/// As when the sidecar runs as another user than Redis.
const FILE_OUT_OF_REACH: (&str, &str) = ("redis.sh]", "redis.sh, 'app_is_visible() { false; }']");

#[test]
fn a_value_that_a_rewrite_has_saved_is_undone_for_good_also_after_a_restart() {
    for edits in [&[][..], &[FILE_OUT_OF_REACH]] {
        let mut pod = redis_pod_with(edits);
        let redis = start_with_file(&pod);
        pod.start_sidecar();
        limit(&pod, "64mb");
        cli(&pod, "config rewrite");

        drop(redis);
        pod.expect_state("limit", "Waiting");
        let redis = start_with_file(&pod);
        pod.expect_state("limit", "Applied");
        undo_limit(&pod);
        assert_eq!(config_get(&pod, "maxmemory"), GB_1);

        pod.kill_sidecar();
        drop(redis);
        let _redis = start_with_file(&pod);
        assert_eq!(config_get(&pod, "maxmemory"), GB_1);
    }
}

#[test]
fn an_undo_changes_only_our_line_and_only_in_a_file_that_has_it() {
    let mut pod = redis_pod();
    let _redis = start_with_file(&pod);
    pod.start_sidecar();
    cli(&pod, "config rewrite");
    let without_ours = pod.read("redis.conf");

    limit(&pod, "64mb");
    undo_limit(&pod);
    assert_eq!(pod.read("redis.conf"), without_ours);

    limit(&pod, "64mb");
    cli(&pod, "config rewrite");
    let with_ours = pod.read("redis.conf");
    cli(&pod, "config set timeout 99");
    limit(&pod, "128mb");
    undo_limit(&pod);
    let restored = with_ours.replace("maxmemory 64mb", &format!("maxmemory {GB_1}"));
    assert_ne!(restored, with_ours);
    assert_eq!(pod.read("redis.conf"), restored);
}

/// Writes 200 keys without a TTL, which take about 23 MB.
fn fill(pod: &TestPod) {
    const FILL: &str = "for key = 1, 200 do redis.call('setrange', key, 100000, 'x') end";
    let arguments = ["-e", "-s", "redis.sock", "eval", FILL, "0"];
    finish(pod.command("redis-cli").args(arguments), "").ok();
}

fn memory(maxmemory: &str, policy: &str) -> Generic {
    for_redis("limit")
        .set("maxmemory", maxmemory)
        .set("maxmemory_policy", policy)
}

#[test]
fn a_limit_and_a_policy_evict_nothing_on_the_way_there_or_back() {
    let mut pod = redis_pod();
    let _redis = start_on_socket(&pod, "1gb");
    fill(&pod);
    let used: u64 = cli(&pod, "info memory")
        .lines()
        .find_map(|line| line.strip_prefix("used_memory:")?.parse().ok())
        .unwrap();
    // So little too low that no guard would refuse to evict the rest.
    let tight = format!("{}kb", used * 95 / 100 / 1024);
    pod.start_sidecar();

    let tight_and_safe = (tight.as_str(), "noeviction");
    let roomy_and_evicting = ("1gb", "allkeys-lru");
    for (own, ours) in [
        (tight_and_safe, roomy_and_evicting),
        (roomy_and_evicting, tight_and_safe),
        (roomy_and_evicting, ("2mb", "noeviction")),
        (roomy_and_evicting, ("2mb", "volatile-lru")),
    ] {
        cli(&pod, &format!("config set maxmemory {}", own.0));
        cli(&pod, &format!("config set maxmemory-policy {}", own.1));
        let before = all_settings(&pod);
        pod.apply(memory(ours.0, ours.1));
        pod.expect_state("limit", "Applied");
        undo_limit(&pod);
        assert_eq!(all_settings(&pod), before);
        assert_eq!(cli(&pod, "dbsize"), "200\n", "{own:?} and {ours:?}");
    }
}

#[test]
fn a_rollback_of_a_limit_and_a_policy_evicts_nothing() {
    let mut pod = redis_pod_with(&[("set_setting slowlog-log-slower-than", "false")]);
    let _redis = start_on_socket(&pod, "1gb");
    fill(&pod);
    cli(&pod, "config set maxmemory-policy allkeys-lru");
    pod.start_sidecar();

    pod.apply(memory("2mb", "noeviction").set("slowlog_micros", 5));
    let message = pod.expect_state("limit", "Failed");
    assert!(message.starts_with("set of slowlog_micros"), "{message}");

    undo_limit(&pod);
    assert_eq!(all_settings(&pod), [GB_1, "allkeys-lru", "10000"]);
    assert_eq!(cli(&pod, "dbsize"), "200\n");
}

#[test]
fn neither_a_limit_nor_an_undo_evicts_most_of_the_data() {
    let mut pod = redis_pod();
    let _redis = start_on_socket(&pod, "5mb");
    pod.start_sidecar();
    let roomy = for_redis("limit").set("maxmemory_policy", "allkeys-lru");
    pod.apply(roomy.clone().set("maxmemory", "1gb"));
    pod.expect_state("limit", "Applied");
    fill(&pod);

    pod.apply(roomy.set("maxmemory", "2mb"));
    let message = pod.expect_state("limit", "Failed");
    assert!(message.contains("Redis would evict"), "{message}");

    for key in 1..=50 {
        cli(&pod, &format!("expire {key} 9999"));
    }
    pod.apply(memory("2mb", "volatile-lru"));
    let message = pod.expect_state("limit", "Failed");
    assert!(message.contains("would evict 25%"), "{message}");

    undo_limit(&pod);
    assert_eq!(all_settings(&pod), ["5242880", "noeviction", "10000"]);
    assert_eq!(cli(&pod, "dbsize"), "200\n");
}

#[test]
fn the_next_pod_undoes_a_saved_value_whose_generic_has_gone_meanwhile() {
    let mut pod = redis_pod();
    let redis = start_with_file(&pod);
    pod.start_sidecar();
    limit(&pod, "64mb");
    cli(&pod, "config rewrite");

    pod.kill_sidecar();
    drop(redis);
    fs::remove_dir_all(pod.path("state")).unwrap();
    pod.delete("limit");
    let _redis = start_with_file(&pod);
    assert_eq!(config_get(&pod, "maxmemory"), MB_64);
    pod.start_sidecar();

    eventually_eq(|| config_get(&pod, "maxmemory"), GB_1);
    eventually("the file to lose our value", || {
        !pod.read("redis.conf").contains("maxmemory 64mb")
    });
}

#[test]
fn an_agent_with_no_target_goes_by_the_pods_spec_and_notices_a_restart() {
    let mut pod = TestPod::new("recipe: redis");
    let port = free_port().to_string();
    let conf = format!("port {port}\nrequirepass \"it's secret\"\nmaxmemory 1gb");
    pod.write("volume/redis.conf", conf);
    let start = |pod: &TestPod| {
        let mut command = pod.command("redis-server");
        let redis = Program::start(command.args(["volume/redis.conf", "--bind", "127.0.0.1"]));
        redis.expect_log("eady to accept connections");
        redis
    };
    let maxmemory = |pod: &TestPod| {
        let mut cli = pod.command("redis-cli");
        cli.env("REDISCLI_AUTH", "it's secret");
        finish(cli.args(["-p", &port, "config", "get", "maxmemory"]), "").ok()
    };
    let redis = start(&pod);
    let app = json!({"command": ["sh", "-c", "exec redis-server '/conf/redis.conf'"]});
    let mut agent = pod.agent_command(app, |_| {});
    let moved = format!("/conf\t{}", pod.path("volume").display());
    pod.launch(agent.env(MOUNTS_VARIABLE, moved));

    limit(&pod, "64mb");
    assert!(maxmemory(&pod).contains(MB_64));
    drop(redis);
    let _redis = start(&pod);
    eventually("the limit to be set again", || {
        maxmemory(&pod).contains(MB_64)
    });
    undo_limit(&pod);
    assert!(maxmemory(&pod).contains(GB_1));
}
