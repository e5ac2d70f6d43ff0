//! Keys that end in `.url`.

use super::*;

#[test]
fn a_url_is_downloaded_refreshed_and_kept_through_a_failure() {
    let chart = Chart::install();
    let web = Server::start();
    web.answer("/board", 200, "1");
    web.redirect("/latest", "board");
    chart.config_map(
        "linked",
        json!({}),
        json!({"a.json.url": web.url("/latest\n"), "b": "own"}),
    );

    let sidecar = chart.start(&[
        ("METHOD", "SLEEP"),
        ("SLEEP_TIME", "1"),
        ("REQ_TIMEOUT", "600"),
    ]);
    expect_ready(&sidecar);
    assert_eq!(chart.files(), ["a.json=1", "b=own"]);

    chart.config_map(
        "slow",
        json!({}),
        json!({"c.url": web.url("/never"), "d": "own"}),
    );
    web.answer("/board", 200, "2");
    chart.expect_files(["a.json=2", "b=own", "d=own"]);

    web.answer("/gone", 404, "not a dashboard");
    chart.edit(
        "linked",
        json!({"a.json.url": web.url("/gone"), "b": "edited"}),
    );
    sidecar.expect_log("linked: the server answered 404");
    chart.expect_files(["a.json=2", "b=edited", "d=own"]);

    chart.namespace.delete("configmap", "linked");
    chart.expect_files(["d=own"]);
}

#[test]
fn a_download_has_limits_and_its_failure_costs_only_its_own_file() {
    let chart = Chart::install();
    let web = Server::start();
    let binary: Vec<u8> = (0..=255).collect();
    web.answer("/binary", 200, &binary);
    web.answer("/huge", 200, vec![0; 16 * 1024 * 1024 + 1]);
    web.answer("/broken", 500, "oops");
    web.redirect("/loop", "/loop");
    chart.secret(
        "binary",
        json!({"binary.url": web.url("/binary?token=hunter2")}),
    );
    web.redirect("/binary?token=hunter2", "/binary");
    let data = json!({
        "huge.url": web.url("/huge"),
        "broken.url": web.url("/broken"),
        "loop.url": web.url("/loop"),
        "local.url": format!("file://localhost{}", chart.folder.path("act").display()),
    });
    chart.config_map("bad", json!({}), data);

    let log = chart.list(&[
        ("REQ_RETRY_TOTAL", "0"),
        ("REQ_TIMEOUT", "60"),
        ("LOG_LEVEL", "DEBUG"),
    ]);
    for words in [
        "limit of 16 MiB",
        "answered 500",
        "limit of 30 redirects",
        "not an http:// or https:// URL",
    ] {
        assert!(log.contains(words), "{words}: {log}");
    }
    assert!(!log.contains("hunter2"), "{log}");
    assert_eq!(chart.files().len(), 1);
    assert_eq!(fs::read(chart.folder.path("out/binary")).unwrap(), binary);

    chart.edit("bad", json!({"huge.url": null}));
    chart.list(&[("ENABLE_5XX", "true")]);
    assert_eq!(chart.folder.read("out/broken"), "oops");

    chart.edit("bad", json!({"silent.url": web.url("/never")}));
    let log = chart.list(&[("REQ_RETRY_TOTAL", "0"), ("REQ_TIMEOUT", "0.1")]);
    assert!(log.contains("it took longer than REQ_TIMEOUT"), "{log}");
}

#[test]
fn credentials_go_only_to_the_server_that_they_are_for() {
    let chart = Chart::install();
    let (app, other) = (Server::start(), Server::start());
    app.answer("/reload", 200, "");
    app.redirect("/away", &other.url("/redirected"));
    other.redirect("/redirected", "/twice");
    other.answer("/twice", 200, "");
    other.answer("/direct", 200, "");
    chart.config_map(
        "linked",
        json!({}),
        json!({"a.url": app.url("/away"), "b.url": other.url("/direct")}),
    );
    let credentials = [("REQ_USERNAME", "me"), ("REQ_PASSWORD", "word")];
    let sorted = |mut requests: Vec<String>| {
        requests.sort();
        requests
    };

    chart.list(&[
        credentials[0],
        credentials[1],
        ("REQ_URL", &app.url("/reload")),
    ]);
    assert_eq!(app.requests(), ["GET /away me:word", "GET /reload me:word"]);
    assert_eq!(
        sorted(other.requests()),
        ["GET /direct", "GET /redirected", "GET /twice"]
    );

    // Without a request, they can only be meant for the downloads.
    chart.list(&credentials);
    assert_eq!(
        sorted(other.requests().split_off(3)),
        ["GET /direct me:word", "GET /redirected", "GET /twice"]
    );
}

#[test]
fn a_gzipped_download_is_unpacked_within_the_limit() {
    let chart = Chart::install();
    let web = Server::start();
    // The small one has two members, as a server that packs piece by piece sends.
    let script =
        "(printf bo | gzip; printf ard | gzip) > small.gz; head -c 17M /dev/zero | gzip > huge.gz";
    finish(chart.folder.command("sh").args(["-ec", script]), "").ok();
    let packed = |name| fs::read(chart.folder.path(name)).unwrap();
    let small = packed("small.gz");
    web.answer_gzipped("/small", &small);
    web.answer_gzipped("/cut", &small[..small.len() - 9]);
    web.answer_gzipped("/huge", &packed("huge.gz"));
    let data = json!({
        "small.url": web.url("/small"),
        "cut.url": web.url("/cut"),
        "huge.url": web.url("/huge"),
    });
    chart.config_map("packed", json!({}), data);

    let log = chart.list(&[("REQ_RETRY_TOTAL", "0"), ("REQ_TIMEOUT", "60")]);

    assert_eq!(chart.files(), ["small=board"]);
    assert!(log.contains("limit of 16 MiB"), "{log}");
}

#[test]
fn a_redirect_may_lead_to_the_parent_folder() {
    let chart = Chart::install();
    let web = Server::start();
    web.redirect("/boards/old/a?token=1", "../x");
    web.answer("/boards/x", 200, "moved");
    let data = json!({"a.url": web.url("/boards/old/a?token=1")});
    chart.config_map("linked", json!({}), data);

    chart.list(&[]);

    assert_eq!(chart.files(), ["a=moved"]);
    assert_eq!(web.requests()[1], "GET /boards/x");
}

#[test]
fn the_proxy_is_used_except_for_loopback_and_no_proxy() {
    let chart = Chart::install();
    let (web, proxy) = (Server::start(), Server::start());
    let named = |host: &str| format!("http://{host}.localhost:{}/", web.port);
    web.answer("/", 200, "direct");
    proxy.answer(&named("far"), 200, "proxied");
    let data = json!({"far.url": named("far"), "near.url": named("near"), "own.url": web.url("/")});
    chart.config_map("linked", json!({}), data);

    chart.list(&[
        ("HTTP_PROXY", &proxy.url("")),
        ("NO_PROXY", "near.localhost"),
    ]);

    assert_eq!(chart.files(), ["far=proxied", "near=direct", "own=direct"]);
}
