//! Each form of action, and how values reach it.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{APP, TestPod, eventually, finish, free_port, generic, is_alive, start_redis};

const HOSTILE: [&str; 7] = [
    "it's \"quoted\"",
    "$(touch executed) `touch executed`",
    "a\ntouch executed\n",
    "{{ 7 * 7 }} {% if %}",
    "; touch executed #",
    "-rf",
    "größe\t\\n ",
];

#[test]
fn any_value_arrives_byte_for_byte_or_is_rejected_and_is_never_executed() {
    let pod = TestPod::start(
        r#"
service: app
parameters:
  variable: {type: string, pattern: '(?s).*', default: '', set: 'printf %s "$CONFIGURATOR_VALUE" > variable'}
  argument: {type: string, pattern: '(?s).*', default: '', set: [sh, -c, 'printf %s "$1" > argument', '-', '{{ value }}']}
  file: {type: string, pattern: '(?s).*'}
  inline: {type: string, pattern: '(?s).*', default: x, set: 'echo "{{ value }}" > inline'}
  plain: {type: string, default: x, set: 'echo {{ value }} > plain'}
files: [{path: file, template: '{{ parameters.file }}'}]"#,
    );
    for value in HOSTILE {
        let carried = generic("carried")
            .set("variable", value)
            .set("argument", value)
            .set("file", value);
        let all = [
            carried,
            generic("inline").set("inline", value),
            generic("plain").set("plain", value),
        ];
        pod.apply(json!({"apiVersion": "v1", "kind": "List", "items": all.map(|it| it.0)}));
        pod.expect_state("carried", "Applied");
        assert_eq!(
            ["variable", "argument", "file"].map(|name| pod.read(name)),
            [value; 3]
        );
        assert!(
            pod.expect_state("inline", "Rejected")
                .contains("\"$CONFIGURATOR_VALUE\" or write the command as a list")
        );
        assert!(
            pod.expect_state("plain", "Rejected")
                .contains("is not plain text")
        );
    }
    assert!(
        !["executed", "inline", "plain"]
            .iter()
            .any(|name| pod.has(name))
    );
}

#[test]
fn commands_get_their_variables_their_interpreter_and_no_stdin() {
    let pod = TestPod::start(
        r#"
service: app
interpreter: env "SHELL_NAME=b a s h" bash -c
env: {WHERE: '{{ pod.namespace }}/{{ pod.name }} {{ pod.labels.app }}'}
parameters:
  log.*:
    type: integer
    default: 1
    set: x=abc; echo $SHELL_NAME $WHERE $CONFIGURATOR_{SERVICE,PARAMETER,KEY,VALUE,PREVIOUS} {{ previous + value }} ${#x} $(cat) >> ran"#,
    );
    pod.apply(generic("g").set("log.db", 5));
    let start = format!("b a s h {}/web-0 web app log.db db", pod.namespace.name);
    pod.expect_ran([&format!("{start} 5 1 6 3")]);
    pod.delete("g");
    pod.expect_ran([&format!("{start} 1 5 6 3")]);
}

#[test]
fn a_failure_takes_back_what_ran_in_reverse_and_reloads_again() {
    let pod = TestPod::start(&format!(
        "{APP}check: ./act check\nverify: {{run: '[ ! -e fail-verify ]', timeout: 200ms}}"
    ));
    let there = ["set debug", "enable", "check", "reload"];
    for (failing, ran) in [("enable", 2), ("check", 3), ("reload", 4), ("verify", 4)] {
        pod.write(&format!("fail-{failing}"), "");
        pod.apply(generic("g").set("trace", true).set("level", "debug"));
        assert!(pod.expect_state("g", "Failed").starts_with(failing));
        let back = &["disable", "set warn", "reload"][..if ran == 4 { 3 } else { 2 }];
        assert_eq!(
            pod.ran()[..ran + back.len()],
            [&there[..ran], back].concat()
        );
        pod.delete("g");
        pod.remove(&format!("fail-{failing}"));
        pod.expect_undone("g");
        pod.catch_up();
        pod.take_ran();
    }
}

#[test]
fn an_undo_that_fails_is_retried_and_does_not_turn_the_rest_on_again() {
    let pod = TestPod::start(APP);
    pod.apply(generic("g").set("trace", true).set("level", "debug"));
    pod.expect_ran(["set debug", "enable", "reload"]);
    pod.write("fail-disable", "");
    pod.delete("g");
    assert!(
        pod.expect_state("g", "Failed")
            .starts_with("not undone: disable of trace exited 1")
    );
    eventually("two retries", || pod.ran().len() >= 5);
    assert_eq!(
        pod.ran()[..5],
        ["set warn", "disable", "reload", "disable", "disable"]
    );
    pod.remove("fail-disable");
    pod.expect_undone("g");
    assert!(pod.ran().ends_with(&["disable".into(), "reload".into()]));
}

#[test]
fn a_daemon_that_a_command_leaves_lives_on_and_holds_nothing_up() {
    let daemon = "(while [ -e config.yaml ]; do echo alive; echo >> beats; sleep 0.02; done) & echo $! > daemon";
    let pod = TestPod::start(&format!(
        "service: app\nparameters: {{trace: {{enable: '{daemon}', disable: 'true'}}}}"
    ));
    pod.apply(generic("g").set("trace", true));
    pod.expect_state("g", "Applied");
    let beats = pod.lines("beats").len();
    eventually("it to go on printing", || {
        pod.lines("beats").len() > beats + 5
    });
    assert!(is_alive(&pod.read("daemon")));
}

#[test]
fn of_a_command_that_prints_without_end_the_last_words_are_reported() {
    let pod = TestPod::start(
        "service: app\ntimeout: 1s\nparameters: {trace: {enable: yes words, disable: 'true'}}",
    );
    pod.apply(generic("g").set("trace", true));
    let mut message = String::new();
    eventually("a try in which the command got to print", || {
        message = pod.expect_state("g", "Failed");
        message.contains("words")
    });
    assert!(
        message.starts_with("enable of trace timed out after 1s: ")
            && (4000..4200).contains(&message.len()),
        "{message}"
    );
    assert!(pod.sidecar().kib("RssAnon") < 32 * 1024);
}

#[test]
fn a_get_that_fails_is_reported_without_the_file_that_it_printed() {
    let pod = TestPod::start(
        "service: app\nparameters: {n: {type: integer, get: 'seq 10000; exit 1', set: 'true'}}",
    );
    pod.apply(generic("g").set("n", 1));
    let message = pod.expect_state("g", "Failed");
    assert!(
        message.starts_with("get of n exited 1") && message.len() < 400,
        "{message}"
    );
}

#[test]
fn a_missing_interpreter_is_named_with_its_remedy() {
    let pod = TestPod::start(&format!("{APP}interpreter: no-such-shell -c"));
    pod.apply(generic("g").set("trace", true));
    assert!(
        pod.expect_state("g", "Failed")
            .contains("its interpreter no-such-shell is not in the sidecar's image; add it")
    );
    pod.delete("g");
    pod.expect_undone("g");
}

#[test]
fn services_do_not_wait_for_each_other() {
    let pod = TestPod::start(&format!(
        "{APP}---\nservice: other\nparameters: {{x: {{enable: touch x, disable: rm x}}}}"
    ));
    pod.write("hold-enable", "");
    pod.apply(generic("slow").set("trace", true));
    pod.await_ran(["enable"]);
    pod.apply(generic("quick").service("other").set("x", true));
    pod.expect_state("quick", "Applied");
    // What arrives meanwhile is folded into one change.
    ["debug", "info"]
        .into_iter()
        .for_each(|level| pod.apply(generic("later").set("level", level)));
    pod.apply(generic("quick").service("other").set("x", false));
    pod.expect_state("quick", "Applied");
    pod.remove("hold-enable");
    pod.expect_ran(["reload", "set info", "reload"]);
}

#[test]
fn a_reader_sees_only_whole_versions_of_a_file() {
    let pod = TestPod::start(
        "service: app\nparameters: {n: {type: integer, default: 10}}\nfiles: [{path: out/f, mode: 0640, template: '{{ (parameters.n | string) * 200000 }}'}]",
    );
    pod.apply(generic("g"));
    let done = AtomicBool::new(false);
    let path = pod.path("out/f");
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let texts = (0..1_000_000)
                .take_while(|_| !done.load(Ordering::Relaxed))
                .map(|_| std::fs::read(&path).unwrap());
            texts
                .inspect(|text| assert!(*text == text[..2].repeat(200_000)))
                .map(|text| text[1])
                .collect::<std::collections::BTreeSet<_>>()
        });
        for n in 11..30 {
            pod.namespace
                .patch("generics/g", generic("g").set("n", n).0);
            pod.expect_state("g", "Applied");
        }
        done.store(true, Ordering::Relaxed);
        assert!(reader.join().unwrap().len() > 2);
    });
    assert_eq!(
        finish(
            pod.command("sh")
                .args(["-c", "stat -c %a out/f; ls -A out"]),
            ""
        )
        .ok(),
        "640\nf\n"
    );
}

#[test]
fn http_and_https_carry_values_as_data() {
    let [plain, secure] = [free_port(), free_port()];
    let call = |url: String, more: &str| {
        format!(
            "{{type: string, pattern: '(?s).*', default: x, set: {{http: {{url: '{url}', {more}}}}}}}"
        )
    };
    let config = [
        (
            "plain",
            call(
                format!("http://127.0.0.1:{plain}/{{{{ value }}}}"),
                "method: put, headers: {X-Value: '{{ value }}'}, status: [200, 418]",
            ),
        ),
        (
            "trusted",
            call(format!("https://localhost:{secure}/"), "ca: ca.crt"),
        ),
        (
            "insecure",
            call(format!("https://127.0.0.1:{secure}/"), "insecure: true"),
        ),
        (
            "stranger",
            call(format!("https://localhost:{secure}/"), "body: x"),
        ),
    ];
    let pod = TestPod::start(
        &config
            .iter()
            .fold("service: app\nparameters:".into(), |text, (name, it)| {
                format!("{text}\n  {name}: {it}")
            }),
    );
    pod.certificate("server");
    let servers = format!(
        "server {{ listen 127.0.0.1:{plain}; return 418; }}
         server {{ listen 127.0.0.1:{secure} ssl; ssl_certificate server.crt; ssl_certificate_key server.key; return 200; }}"
    );
    pod.configure_nginx(&format!(
        "log_format f escape=none '$request_method $request_uri $http_x_value'; access_log requests f; {servers}"
    ));
    let _nginx = pod.start_nginx();
    eventually("nginx", || crate::support::get(plain, "/").is_ok());

    pod.apply(
        generic("g")
            .set("plain", "a/b?c d")
            .set("trusted", "x")
            .set("insecure", "x"),
    );
    pod.expect_state("g", "Applied");
    eventually("the request", || {
        pod.read("requests")
            .contains("PUT /a%2Fb%3Fc%20d a/b?c d\n")
    });
    pod.apply(generic("g").set("plain", "a\r\nX-Evil: 1"));
    assert!(
        pod.expect_state("g", "Rejected")
            .contains("would break the line of a header")
    );
    pod.apply(generic("g").set("stranger", "y"));
    assert!(pod.expect_state("g", "Failed").contains("certificate"));
}

#[test]
fn a_tcp_socket_is_sent_a_line_and_steps_run_in_order() {
    let port = free_port();
    let ask = |line: &str, answer: &str| {
        format!("{{socket: {{address: '127.0.0.1:{port}', send: '{line}'}}, match: '{answer}'}}")
    };
    let steps = [
        ask("SET k {{ value }}", "OK"),
        "./act between".into(),
        ask("GET k", "\\n{{ value }}\\s"),
    ]
    .join(", ");
    let pod = TestPod::start(&format!(
        "service: app\nparameters: {{k: {{type: string, default: none, set: {{steps: [{steps}]}}}}}}"
    ));
    let _redis = start_redis(&pod, &["--port", &port.to_string()]);
    pod.apply(generic("g").set("k", "a+b"));
    pod.expect_state("g", "Applied");
    pod.write("fail-between", "");
    pod.apply(generic("g").set("k", "c"));
    assert!(
        pod.expect_state("g", "Failed")
            .starts_with("set of k at step 2 exited 1")
    );
}
