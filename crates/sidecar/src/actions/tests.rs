use std::time::Duration;

use configurator_config::{Call, Form, Http, Scope, Signal};
use configurator_core::Delivery;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket},
    sync::watch,
    time::{self, Instant, timeout},
};

use super::{ActionError, ActionRunner};
use crate::process::{Spawner, Trace};

/// Only a test that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

fn call(form: Form<String>) -> Call {
    Call {
        form,
        timeout: TIMEOUT,
        expect: None,
    }
}

fn command(words: &[&str]) -> Call {
    call(Form::Argv(words.iter().map(|&word| word.into()).collect()))
}

fn socket(address: &str) -> Call {
    call(Form::Socket {
        address: address.to_owned(),
        send: "reload".to_owned(),
    })
}

fn http(url: &str) -> Call {
    call(Form::Http(Box::new(Http {
        method: "GET".to_owned(),
        url: url.to_owned(),
        headers: Vec::new(),
        body: None,
        status: Vec::new(),
        ca: None,
        insecure: true,
        basic_auth: None,
    })))
}

fn hup() -> Call {
    call(Form::Signal(Signal::named("HUP").unwrap()))
}

/// Runs `call` for a service without a process, and gives a signal no time to wait.
async fn error_of(call: &Call) -> ActionError {
    let runner = ActionRunner {
        spawner: Spawner::start(false).unwrap(),
        followed: watch::channel(None).1,
        child: None,
        trace: Trace::default(),
    };
    let now = Instant::now();
    runner
        .run(call, &Vec::new(), &Scope::default(), now + TIMEOUT, now)
        .await
        .unwrap_err()
}

/// Holds a port that refuses connections. A port that was freed could be taken again, or be kept open by a child that
/// another test has forked.
fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    socket
}

/// The address of a server that speaks neither HTTP nor TLS.
async fn start_other_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read_u8().await;
            let _ = stream.write_all(b"-ERR unknown command\r\n").await;
            // Closing with a request unread would reset the connection.
            let _ = io::copy(&mut stream, &mut io::sink()).await;
        }
    });
    address
}

#[tokio::test]
async fn an_error_tells_whether_the_action_reached_the_app() {
    let closed_port = closed_port();
    let closed = closed_port.local_addr().unwrap().to_string();
    let other = start_other_server().await;
    let folder = tempfile::tempdir().unwrap();
    let no_socket = folder.path().join("admin.sock").display().to_string();
    let steps = |steps: &[Call]| call(Form::Steps(steps.to_vec()));

    for (call, expected) in [
        (http(&format!("http://{closed}/")), Delivery::Unreachable),
        (socket(&closed), Delivery::Unreachable),
        (socket(&no_socket), Delivery::Unreachable),
        (hup(), Delivery::Unreachable),
        (steps(&[hup(), command(&["true"])]), Delivery::Unreachable),
        (command(&["no-such-program"]), Delivery::NotStarted),
        (http("http://127.0.0.1:99999/"), Delivery::NotStarted),
        (http(&format!("https://{other}/")), Delivery::NotStarted),
        (socket("no-port"), Delivery::NotStarted),
        (command(&["false"]), Delivery::Started),
        (http(&format!("http://{other}/")), Delivery::Started),
        (
            steps(&[command(&["true"]), socket(&closed)]),
            Delivery::Started,
        ),
    ] {
        let error = timeout(TIMEOUT / 2, error_of(&call)).await.unwrap();
        assert_eq!(error.delivery, expected, "{call}: {error:?}");
    }
}

#[tokio::test]
async fn a_timeout_tells_whether_the_request_has_left() {
    for (scheme, expected) in [
        ("https", Delivery::Unreachable),
        ("http", Delivery::Started),
    ] {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut call = http(&format!("{scheme}://{}/", silent.local_addr().unwrap()));
        call.timeout = Duration::from_secs(30);
        // Once the client has spoken, the paused clock jumps to the timeout. The task's result keeps the connection open.
        let _server = tokio::spawn(async move {
            let (mut stream, _) = silent.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            time::pause();
            stream
        });

        let error = error_of(&call).await;

        assert_eq!(error.summary, "timed out after 30s");
        assert_eq!(error.delivery, expected, "{call}");
        time::resume();
    }
}

#[tokio::test]
async fn a_brief_detail_keeps_the_cause_and_not_the_file() {
    let error = error_of(&command(&["sh", "-c", "seq 5000; echo no key >&2; exit 1"])).await;

    assert!(error.detail.len() > 4000);
    let brief = error.brief_detail;
    assert!(brief.len() <= 300 && brief.ends_with("no key"), "{brief}");
}
