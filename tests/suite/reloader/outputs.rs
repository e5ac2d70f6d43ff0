//! The webhook, alerts, metrics and health.

use serde_json::json;

use super::{fixture::*, webhook_server::WebhookServer};
use crate::support::{Folder, Program, eventually, eventually_eq, free_port, get};

/// Starts a reloader with these variables, and makes a change for which `web` should roll.
fn start_and_edit(flags: &[&str], variables: &[(&str, &str)]) -> (Fixture, Program) {
    let fixture = Fixture::new();
    fixture.deploy("web", json!({NAMED: "app"}), pod_using(&[]));
    let reloader = Program::start(fixture.command(flags).envs(variables.iter().copied()));
    fixture.expect_adopted(&["web"]);
    fixture.set("configmaps/app", "2");
    (fixture, reloader)
}

#[test]
fn the_webhook_is_called_instead_of_rolling_until_it_succeeds() {
    let server = WebhookServer::start(1);

    let (fixture, reloader) = start_and_edit(&["--webhook-url", &server.url()], &[]);

    for request in [server.next(), server.next()] {
        assert!(
            request.line.starts_with("POST /hook/t0ken "),
            "{}",
            request.line
        );
        assert_eq!(request.headers["content-type"], "application/json");
        assert_eq!(request.body, r#"{"webhook":"update successful"}"#);
    }
    eventually("the change to be recorded", || {
        record(&fixture.deployment("web"))["serial"] == 2
    });
    assert!(marks(&fixture.deployment("web")).is_empty());
    assert_eq!(metric(&reloader, r#"errors_total{type="webhook"}"#), 1.0);
    assert_eq!(metric(&reloader, "retries_total"), 1.0);
    fixture.expect_warning("web", "cannot call the webhook: it answered 503");
    assert!(!reloader.log().contains("t0ken"));
}

#[test]
fn a_webhook_over_https_is_called_only_if_its_certificate_is_trusted() {
    let server = WebhookServer::start(0);
    let front = Folder::new();
    let other = Folder::new();
    let port = free_port();
    front.certificate("server");
    other.certificate("server");
    front.configure_nginx(&format!(
        "access_log off; server {{ listen 127.0.0.1:{port} ssl; ssl_certificate server.crt;
         ssl_certificate_key server.key; location / {{ proxy_pass http://{}; }} }}",
        server.address
    ));
    let _nginx = front.start_nginx();
    let trusting = |folder: &Folder| {
        let url = format!("https://localhost:{port}/hook");
        start_and_edit(
            &["--webhook-url", &url],
            &[("SSL_CERT_FILE", folder.path("ca.crt").to_str().unwrap())],
        )
    };

    let (fixture, _distrusting) = trusting(&other);
    fixture.expect_warning("web", "certificate");

    let _trusting = trusting(&front);
    assert_eq!(server.next().body, r#"{"webhook":"update successful"}"#);
}

#[test]
fn alerts_are_shaped_for_their_sink() {
    let alerts = ["slack", "teams", "gchat", ""].map(|sink| {
        let server = WebhookServer::start(0);
        let url = server.url();
        let variables = [
            ("ALERT_ON_RELOAD", "true"),
            ("ALERT_WEBHOOK_URL", &url),
            ("ALERT_ADDITIONAL_INFO", "prod"),
            ("ALERT_SINK", sink),
        ];
        (sink, start_and_edit(&[], &variables), server)
    });
    for (sink, (fixture, _), server) in &alerts {
        let text = format!(
            "prod : Reloaded Deployment *web* in namespace *{}*: ConfigMap *app* changed",
            fixture.name
        );
        let expected = match *sink {
            "slack" => {
                json!({"attachments": [{"color": "good", "author_name": "Reloader", "text": text}]})
                    .to_string()
            }
            "" => text.replace('*', ""),
            _ => json!({"text": text}).to_string(),
        };
        assert_eq!(server.next().body, expected);
    }
}

#[test]
fn an_alert_goes_through_the_proxy_and_is_retried_and_counted() {
    let proxy = WebhookServer::start(1);
    let target = WebhookServer::start(0);
    let url = target.url();
    let proxy_url = format!("http://user:pass@{}", proxy.address);

    let (_fixture, reloader) = start_and_edit(
        &[],
        &[
            ("ALERT_ON_RELOAD", "true"),
            ("ALERT_WEBHOOK_URL", &url),
            ("ALERT_WEBHOOK_PROXY", &proxy_url),
        ],
    );

    for _ in 0..2 {
        let request = proxy.next();
        assert_eq!(request.line, format!("POST {url} HTTP/1.1"));
        assert_eq!(request.basic_auth("proxy-authorization"), "user:pass");
        assert!(request.body.starts_with("Reloaded Deployment web"));
    }
    assert_eq!(metric(&reloader, r#"errors_total{type="alert"}"#), 1.0);
    assert_eq!(metric(&reloader, "retries_total"), 1.0);
    assert!(!reloader.log().contains("t0ken"));
}

#[test]
fn an_https_alert_asks_the_proxy_for_a_tunnel() {
    let proxy = WebhookServer::start(1);
    let target = format!("127.0.0.1:{}", free_port());
    let url = format!("https://{target}/t0ken");
    let proxy_url = format!("http://user:pass@{}", proxy.address);
    let variables = [
        ("ALERT_ON_RELOAD", "true"),
        ("ALERT_WEBHOOK_URL", &url),
        ("ALERT_WEBHOOK_PROXY", &proxy_url),
    ];

    let (_fixture, reloader) = start_and_edit(&[], &variables);

    let tunnel = proxy.next();
    assert_eq!(tunnel.line, format!("CONNECT {target} HTTP/1.1"));
    assert_eq!(tunnel.basic_auth("proxy-authorization"), "user:pass");
    reloader.expect_log("cannot send an alert");
    assert!(!reloader.log().contains("t0ken"));
}

#[test]
fn metrics_have_reloaders_names() {
    let (fixture, reloader) = start_and_edit(&[], &[("METRICS_COUNT_BY_NAMESPACE", "enabled")]);
    eventually_eq(|| fixture.count_events("web", "Reloaded"), 1);
    fixture.annotate("configmaps/app", json!({"note": "no data"}));

    let by_namespace = format!(
        r#"reload_executed_total_by_namespace{{success="true",namespace="{}"}}"#,
        fixture.name
    );
    let table = [
        (r#"skipped_total{reason="no_data_change"}"#, 1.0),
        (r#"reload_executed_total{success="true"}"#, 1.0),
        (&by_namespace, 1.0),
        (
            r#"action_total{workload_kind="Deployment",result="success"}"#,
            1.0,
        ),
        (
            r#"action_latency_seconds_count{workload_kind="Deployment"}"#,
            1.0,
        ),
        (r#"reconcile_total{result="success"}"#, 2.0),
        (r#"reconcile_duration_seconds_count{result="success"}"#, 2.0),
        (
            r#"events_received_total{event_type="update",resource_type="configmaps"}"#,
            2.0,
        ),
    ];
    for (series, value) in table {
        eventually_eq(|| (series, metric(&reloader, series)), (series, value));
    }
    let (status, _) = get(reloader.port_after("listening on 127.0.0.1:"), "/live").unwrap();
    assert_eq!(status, 200);
}

/// A user and a password as people write them in a URL, and as curl sends them.
const CREDENTIALS: [(&str, &str); 4] = [
    ("bob:s3cret", "bob:s3cret"),
    ("b%40b:s3cret%2F:!", "b@b:s3cret/:!"),
    ("bob:s3cret^{é}", "bob:s3cret^{é}"),
    ("s3cret", "s3cret:"),
];

#[test]
fn credentials_in_the_webhooks_url_are_sent_and_never_shown() {
    for (written, sent) in CREDENTIALS {
        let server = WebhookServer::start(1);
        let url = format!("http://{written}@{}/hook", server.address);

        let (fixture, reloader) = start_and_edit(&["--webhook-url", &url], &[]);

        let request = server.next();
        assert_eq!(request.basic_auth("authorization"), sent);
        assert_eq!(request.headers["host"], server.address);
        fixture.expect_warning("web", "cannot call the webhook");
        let shown = format!("{} {:?}", reloader.log(), fixture.events("web"));
        assert!(!shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn credentials_in_the_urls_of_alerts_and_their_proxy_are_sent_and_never_shown() {
    for (written, sent) in CREDENTIALS {
        let proxy = WebhookServer::start(1);
        let target = WebhookServer::start(0);
        let url = format!("http://alerts-{written}@{}/hook", target.address);
        let proxy_url = format!("{written}@{}", proxy.address);
        let variables = [
            ("ALERT_ON_RELOAD", "true"),
            ("ALERT_WEBHOOK_URL", &url),
            ("ALERT_WEBHOOK_PROXY", &proxy_url),
        ];

        let (_fixture, reloader) = start_and_edit(&[], &variables);

        let request = proxy.next();
        let line = format!("POST http://{}/hook HTTP/1.1", target.address);
        assert_eq!(request.line, line);
        assert_eq!(request.basic_auth("proxy-authorization"), sent);
        let authorization = request.basic_auth("authorization");
        assert_eq!(authorization, format!("alerts-{sent}"));
        reloader.expect_log("cannot send an alert");
        assert!(!reloader.log().contains("s3cret"));
    }
}

#[test]
fn a_webhook_that_cannot_be_reached_shows_no_credentials() {
    let url = format!("http://bob:s3cret@127.0.0.1:{}/t0ken", free_port());

    let (fixture, reloader) = start_and_edit(&["--webhook-url", &url], &[]);

    fixture.expect_warning("web", "cannot connect");
    let shown = format!("{} {:?}", reloader.log(), fixture.events("web"));
    assert!(
        !shown.contains("s3cret") && !shown.contains("t0ken"),
        "{shown}"
    );
}
