//! Looking up names as glibc does, whatever the image's `nsswitch.conf` says.

use std::{process::Command, thread};

use crate::support::{Folder, Program, eventually, finish, generic, wrapped};

/// A network of its own, with a real name server and the app. The C library could look up nothing in it.
const NETWORK: &str = r#"
ip link set lo up
for file in hosts nsswitch.conf resolv.conf; do mount --bind $file /etc/$file; done
dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --addn-hosts=zone --local=/#/ \
    --cname=alias.shop.test,web.shop.test --listen-address=127.0.0.1 --bind-interfaces &
redis-server --port 6379 --bind 127.0.0.1 ::1 --protected-mode no --save '' &
until redis-cli ping && ss -Hlu | grep -q .; do sleep 0.05; done
exec "$@"
"#;

#[test]
fn names_come_from_the_hosts_file_and_from_dns_with_its_search_list() {
    let folder = Folder::new();
    folder.write("nsswitch.conf", "hosts: no-such-library\n");
    folder.write("hosts", "127.0.0.1 listed\n");
    // Nothing listens at the first server's address.
    folder.write(
        "resolv.conf",
        "nameserver 127.0.0.9\nnameserver 127.0.0.1\nsearch other.test shop.test\noptions ndots:5\n",
    );
    // So many addresses do not fit in a datagram.
    let many: String = (1..=100)
        .map(|number| format!("127.0.0.{number} many.shop.test\n"))
        .collect();
    folder.write(
        "zone",
        format!("127.0.0.1 web.shop.test\n::1 six.shop.test\n{many}"),
    );
    let hosts = [
        "listed",
        "localhost",
        "web",
        "web.shop.test",
        "web.shop.test.",
        "alias",
        "six",
        "many",
        "missing",
    ];
    let steps = hosts
        .map(|host| format!("{{socket: {{address: '{host}:6379', send: PING}}, match: PONG}}"));
    folder.write(
        "config.yaml",
        format!(
            "service: app\nparameters: {{x: {{enable: {{steps: [{}]}}, disable: 'true'}}}}",
            steps.join(", ")
        ),
    );
    folder.write("generics/g.yaml", generic("g").set("x", true).to_string());
    let mut sidecar = folder.configurator();
    sidecar.args([
        "run",
        "--config=config.yaml",
        "--generics=generics",
        "--state-dir=state",
        "--listen=listed:0",
    ]);
    let unshare = ["unshare", "--map-root-user", "--mount", "--net"];
    let words = [&unshare[..], &["sh", "-ec", NETWORK, "-"]].concat();

    let sidecar = Program::start(&mut wrapped(&words, &sidecar));

    sidecar.expect_log(
        "at step 9 cannot connect: missing:6379: cannot look up missing: there is no such name",
    );
}

/// Name servers in a network of their own. By the last number of its address, each is:
///
/// 1. good, except for the domains `broken.test` and `silent.test`
/// 2. good, and knows no name
/// 3. one that refuses
/// 4. one that answers SERVFAIL
/// 5. silent
/// 6. not there
/// 7. one that will not recurse, and gives an empty answer
const NAME_SERVERS: &str = r#"
ip link set lo up
serve() { dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces "$@" & }
serve --listen-address=127.0.0.1 --addn-hosts=zone --local=/#/ --server=/broken.test/127.0.0.4 --server=/silent.test/127.0.0.5
serve --listen-address=127.0.0.2 --local=/#/
serve --listen-address=127.0.0.3
perl -MIO::Socket -e '
    ($failing, $silent) = map { IO::Socket::INET->new(LocalAddr => "127.0.0.$_:53", Proto => "udp") } 4, 5;
    while ($failing->recv($query, 512)) { substr($query, 2, 2, "\x81\x82"); $failing->send($query) if length $query > 12 }' &
perl -MIO::Socket -e '
    $lame = IO::Socket::INET->new(LocalAddr => "127.0.0.7:53", Proto => "udp");
    while ($lame->recv($query, 512)) { substr($query, 2, 2, "\x81\x00"); $lame->send($query) if length $query > 12 }' &
until [ "$(ss -Hlun | wc -l)" = 6 ]; do sleep 0.05; done
echo serving >&2
wait
"#;

const ZONE: &str =
    "127.1.0.1 web.shop.test\n127.1.0.2 a.b\n127.1.0.3 a.b.shop.test\n127.1.0.4 listed.shop.test
127.1.0.5 my_app.shop.test\n";

/// `resolv.conf`, in which `@` stands for `nameserver 127.0.0.`; the name; and its address, if it has one.
#[rustfmt::skip]
const LOOKUPS: [(&str, &str, Option<&str>); 24] = [
    ("@1\nsearch shop.test", "a.b", Some("127.1.0.2")),
    ("@1\nsearch shop.test\noptions ndots:2", "a.b", Some("127.1.0.3")),
    ("@1\nsearch shop.test\noptions ndots:0", "web", Some("127.1.0.1")),
    ("@1\nsearch shop.test\noptions ndots:5", "listed", Some("127.2.0.1")),
    ("@1\nsearch shop.test", "My_App", Some("127.1.0.5")),
    ("@1\nsearch shop.test", "web.", None),
    ("@1\nsearch silent.test\noptions ndots:5 timeout:2", "a.b", Some("127.1.0.2")),
    ("@1\nsearch broken.test shop.test", "web", Some("127.1.0.1")),
    ("@1\n@2\nsearch shop.test", "web", Some("127.1.0.1")),
    ("@2\n@1\nsearch shop.test", "web", None),
    ("@3\n@1\nsearch shop.test", "web", Some("127.1.0.1")),
    ("@4\n@1\nsearch shop.test", "web", Some("127.1.0.1")),
    ("@5\n@1\nsearch shop.test\noptions timeout:2", "web", Some("127.1.0.1")),
    ("@6\n@1\nsearch a.test b.test c.test shop.test\noptions timeout:30", "web", Some("127.1.0.1")),
    ("@7\n@1\nsearch shop.test", "web", Some("127.1.0.1")),
    ("@6\nsearch shop.test", "web", None),
    ("@1\nsearch other.test\ndomain shop.test", "web", Some("127.1.0.1")),
    ("@1\ndomain shop.test\nsearch other.test", "web", None),
    ("@1\nsearch . -- shop.test.", "web", Some("127.1.0.1")),
    ("; ours\nnonsense\nnameserver none\n@1 # main\nsearch\tshop.test\noptions new rotate timeout:0", "web", Some("127.1.0.1")),
    ("@1\noptions use-vc edns0 no-aaaa single-request", "a.b", Some("127.1.0.2")),
    ("nameserver 0.0.0.0", "a.b", Some("127.1.0.2")),
    ("", "listed", Some("127.2.0.1")),
    ("", "127.1", Some("127.0.0.1")),
];

/// A host in the network of `NAME_SERVERS`.
struct Host<'a> {
    servers: &'a Program,
    folder: Folder,
}

impl<'a> Host<'a> {
    fn new(servers: &'a Program, resolv_conf: &str) -> Self {
        let folder = Folder::new();
        let lines = resolv_conf.replace('@', "nameserver 127.0.0.");
        // Only a case that waits for a silent server sets a short timeout.
        folder.write("resolv.conf", format!("options timeout:10\n{lines}\n"));
        folder.write("hosts", "127.2.0.1 listed\n");
        folder.write("nsswitch.conf", "hosts: files dns\n");
        folder.write("config.yaml", "service: app");
        folder.write("generics/none", "");
        Self { servers, folder }
    }

    fn enter(&self, command: &Command) -> Command {
        let target = format!("--target={}", self.servers.pid());
        let script = r#"for file in hosts nsswitch.conf resolv.conf; do mount --bind $file /etc/$file; done; exec "$@""#;
        let nsenter = [
            "nsenter",
            &target,
            "--user",
            "--net",
            "--preserve-credentials",
        ];
        let unshare = ["unshare", "--mount", "sh", "-ec", script, "-"];
        wrapped(&[&nsenter[..], &unshare].concat(), command)
    }

    fn lookup_by_glibc(&self, name: &str) -> Option<String> {
        let mut getent = self.folder.command("getent");
        let found = finish(&mut self.enter(getent.args(["ahosts", name])), "");
        found.stdout.split_whitespace().next().map(str::to_owned)
    }

    /// The sidecar's log tells where it listens, or why it cannot.
    fn lookup(&self, name: &str) -> Result<String, String> {
        let mut sidecar = self.folder.configurator();
        sidecar.args(["run", "--config=config.yaml", "--generics=generics"]);
        sidecar.args(["--state-dir=state", &format!("--listen={name}:0")]);
        let sidecar = Program::start(&mut self.enter(&sidecar));
        eventually(name, || sidecar.log().contains("listen"));
        let log = sidecar.log();
        match log.split_once("listening on ") {
            Some((_, address)) => Ok(address.split(':').next().unwrap().to_owned()),
            None => Err(log),
        }
    }
}

#[test]
fn a_name_resolves_as_glibc_resolves_it() {
    let folder = Folder::new();
    folder.write("zone", ZONE);
    let mut unshare = folder.command("unshare");
    let servers =
        Program::start(unshare.args(["--map-root-user", "--net", "sh", "-ec", NAME_SERVERS]));
    servers.expect_log("serving");

    thread::scope(|scope| {
        for (resolv_conf, name, address) in LOOKUPS {
            let host = Host::new(&servers, resolv_conf);
            scope.spawn(move || {
                let by_glibc = host.lookup_by_glibc(name);
                assert_eq!(by_glibc.as_deref(), address, "glibc, {resolv_conf:?}");
                let ours = host.lookup(name);
                assert_eq!(ours.as_deref().ok(), address, "{resolv_conf:?}: {ours:?}");
            });
        }
    });

    // glibc would skip the rest of the search list.
    let host = Host::new(
        &servers,
        "@1\nsearch silent.test shop.test\noptions timeout:2",
    );
    assert_eq!(host.lookup("web").unwrap(), "127.1.0.1");
    // glibc would ask 127.0.0.1.
    let error = Host::new(&servers, "").lookup("a.b").unwrap_err();
    assert!(error.contains("names no name server"), "{error}");
}
