//! A gateway in front of Prometheus, as Mimir and Thanos have: it wants a tenant and a token, and a store may be down.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::{APP, Folder, TestPod, eventually};

const WANTED_HEADERS: [&str; 3] = [
    "x-scope-orgid: shop",
    "x-api-key: secret-key",
    "authorization: bearer secret-new",
];

/// Answers 0 to every query, with the warnings that the test gives it. Gives its port.
fn start_gateway(warnings: Arc<Mutex<Value>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = read_request(&stream);
            let (code, body) = if WANTED_HEADERS
                .iter()
                .all(|wanted| head.iter().any(|line| line == wanted))
            {
                let data = json!({"resultType": "vector", "result": [{"value": [1, "0"]}]});
                let warnings = warnings.lock().unwrap().clone();
                (
                    200,
                    json!({"status": "success", "data": data, "warnings": warnings}),
                )
            } else {
                (
                    401,
                    json!({"status": "error", "error": format!("refused {head:?}")}),
                )
            };
            let _ = write!(stream, "HTTP/1.0 {code} -\r\n\r\n{body}");
        }
    });
    port
}

/// Gives the lines of its head, in lower case.
fn read_request(stream: &TcpStream) -> Vec<String> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(
        lines
            .take_while(|line| !line.is_empty())
            .map(|line| line.to_lowercase()),
    );
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    let _ = reader.read_exact(&mut body);
    head
}

#[test]
fn a_token_is_read_anew_and_never_shown_and_a_partial_answer_passes_nothing() {
    let warnings = Arc::new(Mutex::new(json!(["a store is down"])));
    let port = start_gateway(Arc::clone(&warnings));
    let secrets = Folder::new();
    secrets.write("token", "secret-old\n");
    secrets.write("key", "secret-key\n");
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let flags = [
        &format!("--prometheus=http://127.0.0.1:{port}"),
        "--prometheus-header=X-Scope-OrgID=shop",
        &format!(
            "--prometheus-header-file=X-Api-Key={}",
            secrets.path("key").display()
        ),
        &format!(
            "--prometheus-token-file={}",
            secrets.path("token").display()
        ),
        "-v=9",
    ];
    let controller = start_controller(namespace, &pod.kubeconfig, &flags);
    let query = json!({"name": "errors", "query": "errors or vector(0)", "max": 0.5});

    namespace.create(
        "configrollouts",
        manifest("tuning", json!({"health": {"queries": [query]}})),
    );
    let status = expect_status(namespace, ROLLOUT, "Held NoData 0/1");
    assert_says(&status, "bearer ***");
    assert!(!status.to_string().contains("secret-"), "{status}");

    // Each edit has the queries run at once.
    secrets.write("token", "secret-new\n");
    edit(namespace, json!({"bake": "1ms"}));
    eventually("the warning", || {
        let message = namespace.get(ROLLOUT)["status"]["message"].to_string();
        message.contains("may have left data out: a store is down")
    });
    pod.expect_ran([]);

    *warnings.lock().unwrap() = json!([]);
    edit(namespace, json!({"bake": "2ms"}));
    expect_status(namespace, ROLLOUT, "Complete Complete 1/1");
    assert!(
        !controller.log().contains("secret-"),
        "{}",
        controller.log()
    );
}
