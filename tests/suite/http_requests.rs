//! A request of ours works wherever the same one from curl does.

use serde_json::{Value, json};

use crate::support::{TestPod, eventually, finish, free_port, generic, get};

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
signed expired server localhost ca -days 0
openssl x509 -in ca.crt -key ca.key -days -1 -out expired-ca.crt
cat expired-ca.crt ca.crt > renewed-ca.crt
signed under-no-ca server localhost no-ca -extfile leaf.ext
for issuer in middle clerk fenced; do
    signed under-$issuer server app.localhost $issuer
    cat $issuer.crt >> under-$issuer.crt
done
{ openssl x509 -in own.crt -text; cat server.key; } | sed 's/$/\r/' > bundle.crt
openssl x509 -in own.crt -trustout -out labelled.crt
"#;

/// The server's certificate, the `ca` file, the URL's host, and whether the server is to be trusted.
const CERTIFICATE_CASES: [(&str, &str, &str, bool); 22] = [
    ("own", "own", "localhost", true),
    ("own", "own", "127.0.0.1", true),
    ("own", "bundle", "localhost", true),
    ("own", "labelled", "localhost", true),
    ("common-name", "common-name", "localhost", true),
    ("marked-ca", "ca", "localhost", true),
    ("leaf", "leaf", "localhost", true),
    ("version-1", "ca", "localhost", true),
    ("under-middle", "ca", "app.localhost", true),
    ("under-middle", "middle", "app.localhost", true),
    ("leaf", "renewed-ca", "localhost", true),
    ("leaf", "expired-ca", "localhost", false),
    ("under-no-ca", "no-ca", "localhost", false),
    ("own", "ca", "localhost", false),
    ("own", "server", "localhost", false),
    ("common-name", "common-name", "127.0.0.1", false),
    ("other-name", "other-name", "localhost", false),
    ("client-only", "client-only", "localhost", false),
    ("version-1", "impostor", "localhost", false),
    ("expired", "ca", "localhost", false),
    ("under-clerk", "ca", "app.localhost", false),
    ("under-fenced", "fenced", "app.localhost", false),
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
fn ca_trusts_the_servers_that_curl_trusts_with_the_same_file() {
    let mut pod = TestPod::new("");
    finish(pod.command("sh").args(["-ec", MAKE_CERTIFICATES]), "").ok();
    pod.write("server.crt", pod.read("server.key"));
    let mut servers = String::new();
    let mut requests = Vec::new();
    for (certificate, ca, host, is_trusted) in CERTIFICATE_CASES {
        for protocol in ["TLSv1.2", "TLSv1.3"] {
            let port = free_port();
            servers += &format!(
                "server {{ listen 127.0.0.1:{port} ssl; ssl_protocols {protocol}; return 200;
                 ssl_certificate {certificate}.crt; ssl_certificate_key server.key; }}"
            );
            requests.push((
                format!("https://{host}:{port}/"),
                format!("{ca}.crt"),
                is_trusted,
            ));
        }
    }
    pod.configure_nginx(&format!("access_log off; {servers}"));
    let _nginx = pod.start_nginx();
    for (url, ca, is_trusted) in &requests {
        // This also waits for nginx to start, and for the certificate of no days to expire.
        eventually(&format!("curl's verdict on {url} with {ca}"), || {
            let curl = ["--noproxy", "*", "--cacert", ca, url];
            (finish(pod.command("curl").args(curl), "").code == Some(0)) == *is_trusted
        });
    }

    let actions: Vec<Value> = requests
        .iter()
        .map(|(url, ca, _)| json!({"http": {"url": url, "ca": ca}}))
        .collect();
    run_each(&mut pod, &actions);

    for (index, (_, _, is_trusted)) in requests.iter().enumerate() {
        let name = format!("s{index}");
        if *is_trusted {
            pod.expect_state(&name, "Applied");
        } else {
            let message = pod.expect_state(&name, "Failed");
            assert!(message.contains("certificate"), "{message}");
        }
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
