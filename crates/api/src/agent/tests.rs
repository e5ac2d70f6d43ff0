use std::path::Path;

use serde_json::{Value, from_value, json};

use super::*;

fn pod() -> Pod {
    let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}]});
    let app = json!({
        "name": "redis",
        "image": "redis:7",
        "args": ["--port", "6380"],
        "env": [{"name": "LIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}],
        "securityContext": {"readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false},
        "volumeMounts": [
            {"name": "data", "mountPath": "/data"},
            {"name": "data", "mountPath": "/backup", "subPath": "backup"},
            {"name": "conf", "mountPath": "/etc/redis.conf", "subPath": "redis.conf", "readOnly": true},
            {"name": "memory", "mountPath": "/dev/shm"},
            {"name": "memory", "mountPath": "/var/tmp"},
            {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
        ],
    });
    let volumes = json!([
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "conf", "configMap": {"name": "conf"}},
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
        {"name": "token", "projected": token},
    ]);
    let metadata =
        json!({"name": "cache", "uid": "u", "resourceVersion": "7", "labels": {"app": "cache"}});
    from_value(json!({"metadata": metadata, "spec": {"containers": [app], "volumes": volumes}}))
        .unwrap()
}

fn choices() -> Choices {
    let config = [("a.yaml".to_owned(), "get: echo $$ $(LIMIT)".to_owned())];
    Choices {
        from_app_image: true,
        ..Choices::new("redis", "ours", config.into())
    }
}

/// Adds the agent to the pod, in this state.
fn add(pod: &mut Pod, agent: NewAgent, state: Value) {
    let containers = &mut pod.spec.as_mut().unwrap().ephemeral_containers;
    containers.get_or_insert_default().extend(agent.containers);
    set_state(pod, &name_of(agent.number), state);
}

fn set_state(pod: &mut Pod, name: &str, state: Value) {
    let status = from_value(json!({"name": name, "state": state})).unwrap();
    let statuses = &mut pod
        .status
        .get_or_insert_default()
        .ephemeral_container_statuses;
    statuses.get_or_insert_default().push(status);
}

fn ended(code: u8, message: &str) -> Value {
    json!({"terminated": {"exitCode": code, "reason": "Error", "message": message}})
}

fn variable(container: &Value, name: &str) -> Value {
    let mut variables = container["env"].as_array().unwrap().iter();
    variables.find(|one| one["name"] == name).unwrap().clone()
}

#[test]
fn an_agent_has_what_the_app_has_in_a_form_that_kubernetes_admits() {
    let patch = first(&pod(), &choices()).unwrap().patch();
    assert_eq!(patch["metadata"]["resourceVersion"], "7");
    let loader = &patch["spec"]["ephemeralContainers"][0];
    let agent = &patch["spec"]["ephemeralContainers"][1];
    assert_eq!(loader["name"], "configurator-loader-1");
    assert_eq!(agent["image"], "redis:7");
    assert_eq!(agent["command"][4], loader["args"][1]);
    assert_eq!(agent["command"][5], "/tmp", "/var/tmp is the app's volume");
    assert_eq!(
        agent["securityContext"],
        json!({"allowPrivilegeEscalation": false})
    );
    assert_eq!(
        agent["volumeMounts"],
        json!([
            {"name": "data", "mountPath": "/data"},
            {"name": "data", "mountPath": "/.configurator/volumes/data"},
            {"name": "conf", "mountPath": "/.configurator/volumes/conf", "readOnly": true},
            {"name": "memory", "mountPath": "/var/tmp"},
            {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
        ])
    );
    assert_eq!(
        variable(agent, MOUNTS_VARIABLE)["value"],
        "/backup\t/.configurator/volumes/data/backup\n/etc/redis.conf\t/.configurator/volumes/conf/redis.conf"
    );
    assert_eq!(
        variable(agent, "LIMIT")["valueFrom"]["resourceFieldRef"]["containerName"],
        "redis"
    );
    assert!(!variable(agent, SETUP_VARIABLE).to_string().contains('$'));
}

#[test]
fn what_cannot_work_is_refused() {
    let error_of = |pod: &Pod, choices| first(pod, &choices).unwrap_err();
    let mut tokenless = pod();
    tokenless.spec.as_mut().unwrap().volumes = None;
    assert_eq!(error_of(&tokenless, choices()), AttachError::NoToken);

    let mut read_only = choices();
    read_only.read_only_root = true;
    assert_eq!(error_of(&pod(), read_only), AttachError::NoRoomForProgram);

    let mut large = choices();
    large.config.insert("b".to_owned(), "$".repeat(20_000));
    assert!(matches!(
        error_of(&pod(), large),
        AttachError::LargeConfig(_)
    ));

    let check = |folder| check_journal(&pod(), "redis", Some(Path::new(folder)));
    assert_eq!(check("/data/journal"), Ok(()));
    for folder in ["/database", "/backup/journal", "/var/tmp/journal"] {
        assert!(check(folder).is_err(), "{folder}");
    }
}

fn token_secret_of(pod: &Pod, number: u32) -> Option<&str> {
    let mut containers = pod.spec.as_ref()?.ephemeral_containers.iter().flatten();
    let agent = containers.find(|container| container.name == name_of(number))?;
    let mut variables = agent.env.iter().flatten();
    let token = variables.rfind(|variable| variable.name == TOKEN_VARIABLE)?;
    Some(&token.value_from.as_ref()?.secret_key_ref.as_ref()?.name)
}

#[test]
fn a_successor_has_the_same_config_and_token_and_todays_labels() {
    let mut pod = pod();
    let mut choices = choices();
    choices.token_secret = Some("bound".to_owned());
    let dead = first(&pod, &choices).unwrap();
    add(&mut pod, dead, ended(137, MAY_OWE));
    pod.metadata.labels = Some([("app".to_owned(), "other".to_owned())].into());

    let next = successor(&pod).unwrap();
    assert_eq!(next.containers[0].name, "configurator-loader-2");
    add(&mut pod, next, json!({"running": {}}));
    let setup = setup_of(&pod, 2).unwrap();
    assert_eq!((setup.number, &setup.config), (2, &choices.config));
    assert_eq!(setup.labels["app"], "other");
    assert!(setup.expects_journal);
    assert!(!setup_of(&pod, 1).unwrap().expects_journal);
    assert_eq!(token_secret_of(&pod, 2), Some("bound"));
    assert!(matches!(successor(&pod), Err(AttachError::StillLive(_))));
}

#[test]
fn a_dead_agent_of_an_earlier_release_gets_a_successor() {
    let stored = include_str!("../../../../tests/fixtures/agent/pod-v1.json");
    let mut pod: Pod = serde_json::from_str(stored).unwrap();
    let next = successor(&pod).unwrap();
    let loader_arguments = next.containers[0].args.clone().unwrap();
    let agent_command = next.containers[1].command.clone().unwrap();
    assert!(agent_command.contains(&loader_arguments[1]));
    add(&mut pod, next, json!({"running": {}}));

    let setup = setup_of(&pod, 2).unwrap();
    assert_eq!(setup.config["redis.yaml"], "recipe: redis\n");
    assert_eq!((setup.app.as_str(), setup.idle_seconds), ("redis", 40));
    assert!(setup.expects_journal);
    assert_eq!(token_secret_of(&pod, 2), token_secret_of(&pod, 1));
    assert!(token_secret_of(&pod, 2).is_some());
}

#[test]
fn a_refused_successor_hides_no_death_and_tells_the_next_its_user() {
    let mut pod = pod();
    let dead = first(&pod, &choices()).unwrap();
    add(&mut pod, dead, ended(137, ""));
    let message = format!("{} runs the app", User { uid: 70, gid: 71 });
    let refused = successor(&pod).unwrap();
    add(&mut pod, refused, ended(84, &message));
    assert_eq!(current(&agents(&pod)).unwrap().number, 1);

    let next = successor(&pod).unwrap();
    let context = next.containers[1].security_context.as_ref().unwrap();
    assert_eq!(
        (next.number, context.run_as_user, context.run_as_group),
        (3, Some(70), Some(71))
    );
}

#[test]
fn the_status_tells_each_state() {
    let died = |owes| AgentState::Died {
        message: "Error, exit code 137".to_owned(),
        at: None,
        owes,
    };
    let message = || "why".to_owned();
    let running = json!({"running": {}});
    let no_image = json!({"waiting": {"reason": "ImagePullBackOff", "message": "why"}});
    let no_shell =
        json!({"terminated": {"exitCode": 128, "reason": "StartError", "message": "why"}});
    #[rustfmt::skip]
    let table = [
        (json!({"waiting": {"reason": "ContainerCreating"}}), json!({}), AgentState::Starting),
        (running.clone(), ended(0, ""), AgentState::Running),
        (running.clone(), no_image, AgentState::CannotPull { message: message() }),
        (no_shell, running, AgentState::CannotStart { message: message() }),
        (ended(0, OWES_NOTHING), json!({}), AgentState::Left),
        (ended(82, "why\n"), json!({}), AgentState::Refused { cause: Refusal::NoRight, message: message() }),
        (ended(137, OWES_NOTHING), json!({}), died(false)),
        (ended(137, MAY_OWE), json!({}), died(true)),
        (ended(137, ""), json!({}), died(false)),
    ];
    for (of_agent, of_loader, state) in table {
        let mut pod = pod();
        let agent = first(&pod, &choices()).unwrap();
        add(&mut pod, agent, of_agent);
        set_state(&mut pod, "configurator-loader-1", of_loader);
        assert_eq!(agents(&pod), [Agent { number: 1, state }]);
    }
}

#[test]
fn a_successor_that_dies_before_it_reads_the_journal_inherits_the_debt() {
    let mut pod = pod();
    for message in [MAY_OWE, ""] {
        let agent = first(&pod, &choices()).unwrap();
        add(&mut pod, agent, ended(137, message));
    }
    let state = &agents(&pod)[1].state;
    assert!(matches!(state, AgentState::Died { owes: true, .. }));
}
