//! config/spring-boot.yaml, against a small server that answers as Spring Boot's `LoggersEndpoint` does.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::pod_with;
use crate::support::{Generic, TestPod, eventually_eq, generic};

struct Actuator {
    /// The configured level of each logger that has been made. Null as a whole while the endpoint is not exposed.
    levels: Mutex<Value>,
}

struct HttpRequest {
    method: String,
    path: String,
    headers: Vec<String>,
    body: Value,
}

impl Actuator {
    /// Starts the server, and a pod whose sidecar talks to it.
    fn start(levels: Value) -> (Arc<Self>, TestPod) {
        let actuator = Arc::new(Self {
            levels: Mutex::new(levels),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = Arc::clone(&actuator);
        thread::spawn(move || server.serve(&listener));

        let edits = [
            ("127.0.0.1:8080", address.as_str()),
            ("process:\n  name: '^java$'", ""),
        ];
        let mut pod = pod_with("config/spring-boot.yaml", &edits);
        pod.start_sidecar();
        (actuator, pod)
    }

    fn levels(&self) -> Value {
        self.levels.lock().unwrap().clone()
    }

    fn serve(&self, listener: &TcpListener) {
        for mut stream in listener.incoming().flatten() {
            // The sidecar hangs up on a reading when a change arrives.
            let Some(request) = read_request(&stream) else {
                continue;
            };
            let (status, body) = self.answer(&request);
            let length = body.len();
            let head =
                format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {length}");
            let _ = write!(stream, "{head}\r\n\r\n{body}");
        }
    }

    fn answer(&self, request: &HttpRequest) -> (u16, String) {
        let mut levels = self.levels.lock().unwrap();
        let Some(levels) = levels.as_object_mut() else {
            return (404, String::new());
        };
        let logger = request.path.strip_prefix("/actuator/loggers/").unwrap();
        let logger = percent_decode_str(logger).decode_utf8_lossy().into_owned();

        if request.method == "GET" {
            if logger == "sql" {
                let group = json!({"configuredLevel": null, "members": ["org.hibernate.SQL"]});
                return (200, group.to_string());
            }
            let Some(level) = levels.get(&logger) else {
                return (404, String::new());
            };
            let effective = level.as_str().unwrap_or("INFO");
            let body = json!({"configuredLevel": level, "effectiveLevel": effective});
            return (200, body.to_string());
        }
        let json_type = "content-type: application/json".to_owned();
        if !request.headers.contains(&json_type) {
            return (415, String::new());
        }
        // Setting a level makes the logger if need be.
        levels.insert(logger, request.body.get("configuredLevel").unwrap().clone());
        (204, String::new())
    }
}

fn read_request(stream: &TcpStream) -> Option<HttpRequest> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let request_line = lines.next()?;
    let headers: Vec<String> = lines
        .take_while(|line| !line.is_empty())
        .map(|line| line.to_lowercase())
        .collect();
    let length = headers
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "))
        .map_or(0, |length| length.parse().unwrap());

    let mut words = request_line.split(' ').map(str::to_owned);
    Some(HttpRequest {
        method: words.next().unwrap(),
        path: words.next().unwrap(),
        headers,
        body: serde_json::from_reader(reader.take(length)).unwrap_or_default(),
    })
}

fn for_spring(name: &str) -> Generic {
    generic(name).service("spring-boot")
}

#[test]
fn levels_are_set_and_go_back_to_a_level_or_to_none() {
    let before = json!({"ROOT": "WARN", "com.example.Shop$Cart": null});
    let (actuator, pod) = Actuator::start(before.clone());

    let debug = for_spring("debug")
        .set("logger.ROOT", "OFF")
        .set("logger.com.example.Shop$Cart", "DEBUG");
    pod.apply(debug);
    eventually_eq(
        || actuator.levels(),
        json!({"ROOT": "OFF", "com.example.Shop$Cart": "DEBUG"}),
    );

    pod.delete("debug");
    eventually_eq(|| actuator.levels(), before);
}

#[test]
fn a_logger_that_the_app_has_not_used_yet_is_set_and_goes_back_to_none() {
    let (actuator, pod) = Actuator::start(json!({"ROOT": "WARN"}));

    pod.apply(for_spring("debug").set("logger.audit-log", "DEBUG"));
    pod.expect_state("debug", "Applied");
    assert_eq!(actuator.levels()["audit-log"], "DEBUG");

    pod.delete("debug");
    eventually_eq(
        || actuator.levels(),
        json!({"ROOT": "WARN", "audit-log": null}),
    );
}

#[test]
fn an_endpoint_that_is_not_exposed_fails_and_leaves_nothing_to_undo() {
    let (_actuator, pod) = Actuator::start(Value::Null);

    pod.apply(for_spring("debug").set("logger.com.example", "DEBUG"));
    let message = pod.expect_state("debug", "Failed");
    assert!(
        message.starts_with("get of logger.com.example"),
        "{message}"
    );
    assert!(message.contains("404 Not Found"), "{message}");

    pod.delete("debug");
    pod.expect_undone("debug");
}

#[test]
fn a_group_and_another_spelling_of_root_are_refused() {
    let before = json!({"ROOT": "WARN", "org.hibernate.SQL": "ERROR"});
    let (actuator, pod) = Actuator::start(before.clone());

    for (logger, words) in [("sql", "not a group"), ("root", "in capitals")] {
        pod.apply(for_spring(logger).set(&format!("logger.{logger}"), "DEBUG"));
        let message = pod.expect_state(logger, "Failed");
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(actuator.levels(), before);
}

#[test]
fn an_endpoint_that_is_not_exposed_is_reported_before_any_level_is_set() {
    let (_actuator, pod) = Actuator::start(Value::Null);

    pod.expect_service("Ready", "404");

    assert_eq!(pod.report()["services"][0]["reason"], "ReadFailed");
}
