//! The credentials of an `http` action are sent as curl sends them, and are shown nowhere.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::support::{Folder, Program, TestPod, eventually_eq, finish, generic};

const PASSWORD: &str = "hunter2";

/// A server that answers 200, and keeps each request's `Authorization` headers.
struct Server {
    port: u16,
    requests: mpsc::Receiver<Vec<String>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let _ = sender.send(answer(stream.unwrap()));
            }
        });
        Self { port, requests }
    }

    fn next_authorization(&self) -> Vec<String> {
        self.requests.recv_timeout(Duration::from_secs(30)).unwrap()
    }
}

fn answer(mut stream: TcpStream) -> Vec<String> {
    let mut authorization = Vec::new();
    for line in BufReader::new(&stream).lines() {
        let line = line.unwrap();
        if line.is_empty() {
            break;
        }
        if let Some((name, value)) = line.split_once(": ")
            && name.eq_ignore_ascii_case("authorization")
        {
            authorization.push(value.to_owned());
        }
    }
    stream
        .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        .unwrap();
    authorization
}

/// A config whose parameter `trace` is turned on by this action.
fn config(action: &str) -> String {
    format!("service: app\nparameters:\n  trace:\n    disable: 'true'\n    enable: {action}\n")
}

/// A folder with that config, and a Generic that turns the parameter on.
fn folder_with(action: &str) -> Folder {
    let folder = Folder::new();
    folder.write("config.yaml", config(action));
    folder.write(
        "generics/g.yaml",
        generic("g").set("trace", "true").to_string(),
    );
    folder
}

#[test]
fn credentials_are_sent_as_curl_sends_them() {
    let table: [(&str, &str, &[&str]); 9] = [
        ("admin:p%40ss%2F@", "", &[]),
        ("token@", "", &[]),
        (":token@", "", &[]),
        (
            "",
            "user: admin, password: 'p@:%41 é'",
            &["--user", "admin:p@:%41 é"],
        ),
        (
            "",
            "user: admin, password: '{{ env.PASSWORD }}'",
            &["--user", "admin:from the env"],
        ),
        ("", "user: 'admin:both'", &["--user", "admin:both"]),
        ("", "password: token", &["--user", ":token"]),
        ("a:b@", "user: c, password: d", &["--user", "c:d"]),
        (
            "a:b@",
            "headers: {authorization: Bearer c}",
            &["--header", "Authorization: Bearer c"],
        ),
    ];
    let server = Server::start();
    for (userinfo, keys, curl_arguments) in table {
        let url = format!("http://{userinfo}127.0.0.1:{}/", server.port);
        let folder = folder_with(&format!("{{http: {{url: '{url}', {keys}}}}}"));
        finish(
            folder
                .command("curl")
                .args(["-sS", "--noproxy", "*", &url])
                .args(curl_arguments),
            "",
        )
        .ok();
        let from_curl = server.next_authorization();
        assert_eq!(from_curl.len(), 1);

        let mut command = folder.configurator();
        command.args([
            "--config=config.yaml",
            "--generics=generics",
            "--state-dir=state",
        ]);
        let _sidecar = Program::start(command.env("PASSWORD", "from the env"));
        assert_eq!(server.next_authorization(), from_curl, "{url} {keys}");
    }
}

#[test]
fn plan_and_its_errors_show_no_password() {
    let table = [
        ("{http: {url: 'http://u:PASSWORD@h/x'}}", "GET http://h/x"),
        (
            "{http: {url: 'http://u:PASSWORD/@h/x'}}",
            "GET http://***@h/x",
        ),
        (
            "{http: {url: 'http://h/x', user: u, password: PASSWORD}}",
            "GET http://h/x",
        ),
        ("curl http://u:PASSWORD@h/x", "curl http://***@h/x"),
        (
            "{http: {url: 'http://u:PASSWORD@h/{{ env.NONE }}'}}",
            "undefined value in \"http://***@h/",
        ),
        (
            "{http: {url: 'http://u:PASSWORD@h/{{ ) }}'}}",
            "syntax error",
        ),
        (
            "{http: {url: 'http://h', password: 'PASSWORD{{ env.NONE }}'}}",
            "undefined value in `password`",
        ),
        (
            "{http: {url: 'http://h', password: 'PASSWORD{{'}}",
            "syntax error in `password`",
        ),
        (
            r#"{http: {url: 'http://h', headers: {A: '{{ "PASSWORD\n" }}'}}}"#,
            "break the line of a header",
        ),
        ("{http: 'http://u:PASSWORD@h'}", "config.yaml:5"),
    ];
    for (action, words) in table {
        let folder = folder_with(&action.replace("PASSWORD", PASSWORD));
        let plan = finish(
            folder
                .configurator()
                .args(["plan", "--config=config.yaml", "--generics=generics"]),
            "",
        );
        let output = format!("{}{}", plan.stdout, plan.stderr);
        assert!(
            output.contains(words) && !output.contains(PASSWORD),
            "{action}: {output}"
        );
    }
}

#[test]
fn a_failed_request_puts_no_password_in_the_report_an_event_or_the_log() {
    let server = Server::start();
    let url = format!("http://u:{PASSWORD}@127.0.0.1:{}/", server.port);
    let mut pod = TestPod::new(&config(&format!("{{http: {{url: '{url}', status: 204}}}}")));
    pod.launch(pod.sidecar_command("run").arg("--v=4"));

    pod.apply(generic("g").set("trace", "true"));
    pod.expect_state("g", "Failed");
    let events = || {
        pod.namespace
            .kubectl(&["get", "events", "--output=json"], "")
            .ok()
    };
    eventually_eq(|| events().contains("200"), true);

    let log = pod.sidecar().log();
    assert!(log.contains("GET http://127.0.0.1"), "{log}");
    for shown in [pod.report().to_string(), events(), log] {
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
}
