//! What `offer: all` adds to a change and to the sidecar's heap, on a real PostgreSQL.

use std::{thread::sleep, time::Duration};

use rustix::process::Signal;

use crate::{
    figures::{mib, print_heading},
    support::{
        Program, Relay, TestPod, configurator, eventually, finish, free_port, postgres_program,
        unprivileged,
    },
};

const CHANGES: usize = 5;
/// Longer than a sidecar or the controller takes to follow one write with the next.
const QUIET: Duration = Duration::from_millis(700);

/// A pod, the controller and an operator, all of whose traffic goes through one relay.
struct Database {
    pod: TestPod,
    relay: Relay,
    _controller: Program,
    _server: Program,
}

struct Costs {
    /// With nothing in the command line's cache.
    first_change: usize,
    change: usize,
    heap_kib: u64,
}

pub fn measure() {
    let without = Database::start("[]").costs("work_mem");
    let database = Database::start("all");
    let mut count = None;
    eventually("the list", || {
        count = database.pod.report()["services"][0]["offer"]["count"].as_u64();
        count.is_some()
    });
    let with = database.costs("maintenance_work_mem");

    let with_all = format!("with {} more settings", count.unwrap());
    print_heading(&[
        "PostgreSQL",
        "without `offer`",
        &with_all,
        "ratio",
        "target",
    ]);
    let print_bytes = |case: &str, without: usize, with: usize, target: &str| {
        let ratio = with as f64 / without as f64;
        let (without, with) = (without / 1000, with / 1000);
        println!("| {case} | {without} kB | {with} kB | {ratio:.2} | {target} |");
    };
    print_bytes(
        "a `set` and its `unset`, with all requests and watches",
        without.change,
        with.change,
        "1.5",
    );
    print_bytes(
        "the same on a machine that has yet to cache the settings",
        without.first_change,
        with.first_change,
        "",
    );
    println!(
        "| the sidecar's heap and stack, also after a `get` of all | {} | {} | {:.2} | 1 MiB more |",
        mib(without.heap_kib),
        mib(with.heap_kib),
        with.heap_kib as f64 / without.heap_kib as f64
    );
}

impl Database {
    fn start(offer: &str) -> Self {
        let port = free_port();
        let mut pod = TestPod::new("");
        let config = format!(
            "recipe: postgresql\noffer: {offer}\nwith: {{port: {port}}}\nprocess: {{name: ^postgres$, cmdline: '{}'}}",
            pod.root().display()
        );
        pod.write("config.yaml", config);
        let server = start_postgres(&pod, port);

        let relay = Relay::start(&pod.namespace.cluster);
        let mut controller = configurator();
        controller.args([
            "controller",
            "--listen=127.0.0.1:0",
            "--namespace",
            &pod.namespace.name,
        ]);
        controller.env("KUBECONFIG", relay.kubeconfig());
        controller.env("POD_NAMESPACE", &pod.namespace.name);
        pod.kubeconfig = relay.kubeconfig().to_owned();
        pod.start_sidecar();
        pod.expect_service("Ready", "");
        Self {
            _controller: Program::start(&mut controller),
            _server: server,
            pod,
            relay,
        }
    }

    fn costs(&self, parameter: &str) -> Costs {
        let first_change = self.bytes_of_changes(parameter, 1);
        let change = self.bytes_of_changes(parameter, CHANGES) / CHANGES;
        self.run("get postgresql");
        Costs {
            first_change,
            change,
            heap_kib: self.pod.sidecar().kib("RssAnon"),
        }
    }

    fn bytes_of_changes(&self, parameter: &str, count: usize) -> usize {
        let before = self.bytes_once_quiet();
        for _ in 0..count {
            self.run(&format!("set postgresql {parameter}=96MB --all --name g"));
            self.run("unset g");
        }
        self.bytes_once_quiet() - before
    }

    fn bytes_once_quiet(&self) -> usize {
        loop {
            let bytes = self.relay.bytes();
            sleep(QUIET);
            if self.relay.bytes() == bytes {
                return bytes;
            }
        }
    }

    fn run(&self, line: &str) {
        let mut command = configurator();
        command.args(line.split(' '));
        command.args(["--namespace", &self.pod.namespace.name]);
        command.env("KUBECONFIG", self.relay.kubeconfig());
        command.env("KUBECACHEDIR", self.pod.path("cache"));
        finish(&mut command, "").ok();
    }
}

fn start_postgres(pod: &TestPod, port: u16) -> Program {
    pod.write("volume/empty", "");
    let mut initdb = unprivileged(pod, "volume", postgres_program("initdb"));
    initdb.args([
        "--no-sync",
        "--no-locale",
        "--auth=trust",
        "--username=postgres",
        "data",
    ]);
    finish(&mut initdb, "").ok();

    let mut postgres = unprivileged(pod, "volume", postgres_program("postgres"));
    postgres.arg("-D").arg(pod.path("volume/data"));
    postgres.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
    let server = Program::start(&mut postgres).stopped_by(Signal::INT);
    server.expect_log("ready to accept");
    server
}
