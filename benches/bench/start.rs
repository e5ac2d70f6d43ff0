//! The wait from a sidecar's start until it is ready.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    time::Instant,
};

use crate::{
    figures::{Samples, millis, print_heading},
    growth::builds,
    support::{APP, Namespace, TestPod, generic},
};

const STARTS: usize = 21;

pub fn measure() {
    print_heading(&[
        "program",
        "from start to ready",
        "`kubectl get generics`",
        "ratio",
    ]);
    for &build in builds() {
        let mut pod = TestPod::new(APP);
        pod.folder.build = build;
        pod.apply(generic("g").service("other"));
        let mut sidecar = Samples::default();
        let mut kubectl = Samples::default();
        for _ in 0..STARTS {
            sidecar.push(time_until_ready(&pod));
            kubectl.push(time_kubectl_get(&pod.namespace));
        }
        let name = build.name();
        let sidecar = sidecar.median();
        let kubectl = kubectl.median();
        let ratio = sidecar / kubectl;
        println!("| {name} | {sidecar:.0} ms | {kubectl:.0} ms | {ratio:.2} |");
    }
}

fn time_until_ready(pod: &TestPod) -> f64 {
    let mut command = pod.sidecar_command("run");
    let start = Instant::now();
    let mut sidecar = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(sidecar.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().ends_with(" ready")));
    let took = start.elapsed();

    sidecar.kill().unwrap();
    sidecar.wait().unwrap();
    millis(took)
}

fn time_kubectl_get(namespace: &Namespace) -> f64 {
    let start = Instant::now();
    namespace.kubectl(&["get", "generics"], "").ok();
    millis(start.elapsed())
}
