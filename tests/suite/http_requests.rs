//! The requests of `http` actions, beside the same ones from curl.

use std::net::TcpStream;

use serde_json::{Value, json};

use self::Verdict::*;
use crate::support::{Folder, TestPod, eventually, finish, free_port, generic, get};

/// Each `NAME.crt` is a server's chain. All have the same key, which the CAs do not.
const MAKE_CERTIFICATES: &str = r#"
new_key() { openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out $1.key; }
self_signed() { out=$1 key=$2 name=$3; shift 3; openssl req -x509 -key $key.key -subj /CN=$name -out $out.crt "$@"; }
signed() {
    out=$1 key=$2 name=$3 ca=$4; shift 4
    openssl req -new -key $key.key -subj /CN=$name | openssl x509 -req -CA $ca.crt -CAkey $ca.key -out $out.crt "$@"
}
for name in server ca impostor middle clerk no-ca fenced; do new_key $name; done
echo basicConstraints=CA:true > ca.ext
echo basicConstraints=CA:false > no-host.ext
printf 'basicConstraints=CA:false\nsubjectAltName=DNS:localhost\n' > leaf.ext

self_signed ca ca root
self_signed impostor impostor root
self_signed fenced fenced fenced -addext 'nameConstraints=permitted;DNS:example.test'
signed middle middle middle ca -extfile ca.ext
signed clerk clerk clerk ca -extfile leaf.ext
self_signed no-ca no-ca no-ca -config /dev/null -addext basicConstraints=CA:false -addext subjectAltName=DNS:elsewhere

self_signed own server app -addext subjectAltName=DNS:localhost,IP:127.0.0.1
self_signed common-name server localhost
self_signed other-name server localhost -addext subjectAltName=DNS:elsewhere
self_signed client-only server localhost -addext extendedKeyUsage=clientAuth
self_signed marked-ca server localhost -CA ca.crt -CAkey ca.key
signed leaf server localhost ca -extfile leaf.ext
signed version-1 server localhost ca
signed expired server localhost ca -days -1 -extfile leaf.ext
openssl x509 -in ca.crt -key ca.key -days -1 -out expired-ca.crt
cat expired-ca.crt ca.crt > renewed-ca.crt
signed under-no-ca server localhost no-ca -extfile leaf.ext
echo subjectAltName=email:ops@example.test > email.ext
signed email-by-ca server localhost ca -extfile email.ext
signed common-name-by-ca server localhost ca -extfile no-host.ext
openssl req -new -key server.key -subj /CN=localhost | openssl x509 -req -key server.key -out own-version-1.crt
openssl x509 -in own.crt -key server.key -days -1 -out own-expired.crt
for issuer in middle clerk fenced; do
    signed under-$issuer server localhost $issuer -extfile leaf.ext
    cat $issuer.crt >> under-$issuer.crt
done
{ openssl x509 -in own.crt -text; cat server.key; } | sed 's/$/\r/' > bundle.crt
openssl x509 -in own.crt -trustout -out labelled.crt
"#;

#[derive(Clone, Copy)]
enum Verdict {
    Trusted,
    /// With these words in the message.
    Refused(&'static str),
    /// curl trusts the server. The message has these words and the remedy.
    OnlyCurlTrusts(&'static str),
    /// curl wants the host to be the common name, even of a certificate that is itself in the file.
    OnlyWeTrust,
}

/// The server's certificate, the `ca` file and the URL's host.
#[rustfmt::skip]
const CERTIFICATE_CASES: [(&str, &str, &str, Verdict); 29] = [
    ("own", "own", "localhost", Trusted),
    ("own", "own", "127.0.0.1", Trusted),
    ("own", "bundle", "localhost", Trusted),
    ("own", "labelled", "localhost", Trusted),
    ("common-name", "common-name", "localhost", Trusted),
    ("own-version-1", "own-version-1", "localhost", Trusted),
    ("leaf", "leaf", "localhost", Trusted),
    ("leaf", "ca", "localhost", Trusted),
    ("leaf", "renewed-ca", "localhost", Trusted),
    ("under-middle", "ca", "localhost", Trusted),
    ("under-middle", "middle", "localhost", Trusted),
    ("common-name", "common-name", "127.0.0.1", OnlyWeTrust),
    ("marked-ca", "ca", "localhost", OnlyCurlTrusts("marked as a CA")),
    ("version-1", "ca", "localhost", OnlyCurlTrusts("version 1")),
    ("email-by-ca", "ca", "localhost", OnlyCurlTrusts("common name")),
    ("common-name-by-ca", "ca", "localhost", OnlyCurlTrusts("common name")),
    ("leaf", "expired-ca", "localhost", Refused("that signed it has expired")),
    ("under-no-ca", "no-ca", "localhost", Refused("is not a CA")),
    ("own", "ca", "localhost", Refused("invalid peer certificate")),
    ("own", "server", "localhost", Refused("no certificate in PEM")),
    ("own", "missing", "localhost", Refused("cannot read missing.crt")),
    ("own-expired", "own-expired", "localhost", Refused("it has expired")),
    ("other-name", "other-name", "localhost", Refused("not valid for name")),
    ("leaf", "ca", "127.0.0.1", Refused("not valid for name")),
    ("client-only", "client-only", "localhost", Refused("not for a server")),
    ("leaf", "impostor", "localhost", Refused("BadSignature")),
    ("expired", "ca", "localhost", Refused("Expired")),
    ("under-clerk", "ca", "localhost", Refused("EndEntityUsedAsCa")),
    ("under-fenced", "fenced", "localhost", Refused("NameConstraint")),
];

/// Starts the sidecar with a service `sN` for each action, and has each run once by a Generic of that name.
fn run_each(pod: &mut TestPod, actions: &[Value]) {
    let mut services = Vec::new();
    let mut generics = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        let name = format!("s{index}");
        let parameters = json!({"x": {"enable": action, "disable": "true"}});
        services.push(json!({"service": name, "parameters": parameters}).to_string());
        generics.push(generic(&name).service(&name).set("x", true).0);
    }
    pod.write("config.yaml", services.join("\n---\n"));
    pod.start_sidecar();
    pod.apply(json!({"apiVersion": "v1", "kind": "List", "items": generics}));
}

#[test]
fn ca_trusts_a_certificate_in_it_and_those_that_its_cas_have_issued() {
    let mut pod = TestPod::new("");
    finish(pod.command("sh").args(["-ec", MAKE_CERTIFICATES]), "").ok();
    pod.write("server.crt", pod.read("server.key"));
    let mut servers = String::new();
    let mut requests = Vec::new();
    for (certificate, ca, host, verdict) in CERTIFICATE_CASES {
        for protocol in ["TLSv1.2", "TLSv1.3"] {
            let port = free_port();
            servers += &format!(
                "server {{ listen 127.0.0.1:{port} ssl; ssl_protocols {protocol}; return 200;
                 ssl_certificate {certificate}.crt; ssl_certificate_key server.key; }}"
            );
            requests.push((
                format!("https://{host}:{port}/"),
                format!("{ca}.crt"),
                verdict,
            ));
        }
    }
    pod.configure_nginx(&format!("access_log off; {servers}"));
    let _nginx = pod.start_nginx();
    for (url, ca, verdict) in &requests {
        let is_trusted = matches!(verdict, Trusted | OnlyCurlTrusts(_));
        // This also waits for nginx to start.
        eventually(&format!("curl's verdict on {url} with {ca}"), || {
            let curl = ["--noproxy", "*", "--cacert", ca, url];
            (finish(pod.command("curl").args(curl), "").code == Some(0)) == is_trusted
        });
    }

    let actions: Vec<Value> = requests
        .iter()
        .map(|(url, ca, _)| json!({"http": {"url": url, "ca": ca}}))
        .collect();
    run_each(&mut pod, &actions);

    for (index, (_, _, verdict)) in requests.iter().enumerate() {
        let name = format!("s{index}");
        let wanted = match *verdict {
            Trusted | OnlyWeTrust => {
                pod.expect_state(&name, "Applied");
                continue;
            }
            Refused(words) => vec![words],
            OnlyCurlTrusts(words) => vec![words, "trust that certificate itself"],
        };
        let message = pod.expect_state(&name, "Failed");
        for words in wanted {
            assert!(message.contains(words), "{words}: {message}");
        }
    }
}

#[test]
fn an_action_takes_no_proxy_and_follows_no_redirect() {
    let mut pod = TestPod::new("");
    let port = free_port();
    pod.configure_nginx(&format!(
        "log_format f '$request'; access_log requests f;
         server {{ listen 127.0.0.1:{port}; return 302 /next; }}"
    ));
    let _nginx = pod.start_nginx();
    eventually("nginx", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let action = json!({"http": {"url": format!("http://app.localhost:{port}/first")}});
    let config =
        json!({"service": "app", "parameters": {"x": {"enable": action, "disable": "true"}}});
    pod.write("config.yaml", config.to_string());
    let mut sidecar = pod.sidecar_command("run");
    sidecar.env("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
    pod.launch(sidecar.env("NO_PROXY", "").env("no_proxy", ""));

    pod.apply(generic("g").set("x", true));

    let message = pod.expect_state("g", "Failed");
    assert!(message.contains("302"), "{message}");
    eventually("the request", || !pod.lines("requests").is_empty());
    for line in pod.lines("requests") {
        assert_eq!(line, "GET /first HTTP/1.1");
    }
}

#[test]
fn a_value_cannot_complete_a_step_along_the_path() {
    for (path, value, is_allowed) in [
        ("/a/..{{ env.VALUE }}/b", "", false),
        ("/a/.%2{{ env.VALUE }}/b", "E", false),
        ("/a/{{ env.VALUE }}/b", "%2e%2e", true),
        ("/a/../{{ env.VALUE }}", "b", true),
    ] {
        let folder = Folder::new();
        let action = json!({"http": {"url": format!("http://app{path}")}});
        let parameters = json!({"x": {"enable": action, "disable": "true"}});
        let config = json!({"service": "app", "parameters": parameters});
        folder.write("config.yaml", config.to_string());
        folder.write("generics/g.yaml", generic("g").set("x", true).to_string());
        let mut plan = folder.configurator();
        plan.args(["plan", "--config=config.yaml", "--generics=generics"]);

        let plan = finish(plan.env("VALUE", value), "");

        let output = format!("{}{}", plan.stdout, plan.stderr);
        assert_eq!(output.contains("GET http://app/a/"), is_allowed, "{output}");
        assert_eq!(output.contains("`.` or `..`"), !is_allowed, "{output}");
    }
}

#[test]
fn a_request_has_the_headers_that_curl_sends() {
    let mut pod = TestPod::new("");
    let port = free_port();
    pod.configure_nginx(&format!(
        "log_format f escape=none '$request|$http_host|$http_accept|$http_content_length|$http_user_agent';
         access_log requests f;
         server {{ listen 127.0.0.1:{port}; listen [::1]:{port}; return 200; }}"
    ));
    let _nginx = pod.start_nginx();
    eventually("nginx", || get(port, "/").is_ok());
    let agent = concat!("configurator/", env!("CARGO_PKG_VERSION"));
    let own_headers = json!({"host": "shop", "Accept": "text/plain", "User-Agent": "mine"});
    let cases = [
        (
            json!({"url": format!("HTTP://localhost:{port}?a#b")}),
            format!("GET /?a HTTP/1.1|localhost:{port}|*/*||{agent}"),
        ),
        (
            json!({"url": format!("http://[::1]:{port}/reload"), "method": "POST"}),
            format!("POST /reload HTTP/1.1|[::1]:{port}|*/*|0|{agent}"),
        ),
        (
            json!({"url": format!("http://app.localhost:{port}/größe?q=\"a b\""), "headers": own_headers}),
            "GET /gr%C3%B6%C3%9Fe?q=%22a%20b%22 HTTP/1.1|shop|text/plain||mine".to_owned(),
        ),
    ];

    run_each(
        &mut pod,
        &cases.each_ref().map(|(http, _)| json!({"http": http})),
    );

    for (_, line) in &cases {
        eventually(line, || pod.lines("requests").contains(line));
    }
}

#[test]
fn an_error_repeats_no_credential_of_the_url() {
    let mut pod = TestPod::new("");
    let port = free_port();
    let urls = [
        format!("http://me:hunter2@127.0.0.1:{port}/"),
        format!("http://127.0.0.1:{port}/?token=hunter2"),
        format!("http://me:hunter2/x@127.0.0.1:{port}/"),
    ];

    run_each(&mut pod, &urls.map(|url| json!({"http": {"url": url}})));

    for name in ["s0", "s1", "s2"] {
        eventually("the error", || {
            pod.entry(name).to_string().contains(&format!(":{port}/"))
        });
    }
    assert!(!pod.report().to_string().contains("hunter2"));
    assert!(!pod.sidecar().log().contains("hunter2"));
}
