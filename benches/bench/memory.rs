//! What a sidecar takes while it is idle, and under configs and namespaces that are heavier than the usual.

use std::{thread::sleep, time::Duration};

use serde_json::json;

use crate::{
    contender::{Contender, crowded_namespace},
    cpu,
    figures::{mib, print_heading},
    growth::builds,
    pipe::COMMAND,
    support::{APP, Build, Namespace, TestPod, eventually, generic},
};

const CHANGES: usize = 3000;
/// The first scans for a process come more often.
const WARM_UP: Duration = Duration::from_secs(3);
const IDLE_TIME: Duration = Duration::from_secs(15);

pub fn measure() {
    let mut columns = vec!["case".to_owned()];
    for build in builds() {
        columns.push(format!("peak resident, {}", build.name()));
        columns.push("its own heap and stack".to_owned());
    }
    print_heading(&Vec::from_iter(columns.iter().map(String::as_str)));

    print_case("one parameter", |build| with_parameters(build, 1));
    let following = for_each_build(|build| after_changes(build, 1));
    print_row(
        "a parameter and a process to follow, idle",
        following.iter().map(|it| &it.pod),
    );
    let changed = for_each_build(|build| after_changes(build, CHANGES));
    print_row(
        "the same after 3,000 changes",
        changed.iter().map(|it| &it.pod),
    );
    let crowded = crowded_namespace();
    print_case("among 5,000 Generics for other pods", |build| {
        started_in(build, &crowded)
    });
    print_case(
        "among 200 Generics of 60 kB for another service",
        among_large_generics,
    );
    print_case(
        "ten parameters with the pattern `[\\w.-]{1,63}`",
        with_patterns,
    );
    print_case(
        "a 1 MB ConfigMap through a template, after 4 edits",
        with_large_template,
    );
    print_case("500 parameters", |build| with_parameters(build, 500));
    print_case("1,000 Generics that reach the pod", with_generics);
    let waiting = for_each_build(with_waiting_services);
    print_row("50 services that wait for their processes", &waiting);

    let mut idle = Vec::new();
    for (index, build) in builds().iter().enumerate() {
        let name = build.name();
        idle.push((
            format!("a process to follow, {name}"),
            &following[index].pod,
        ));
        idle.push((format!("50 services that wait, {name}"), &waiting[index]));
    }
    print_idle_time(&idle);
}

fn for_each_build<T>(make: impl Fn(Build) -> T) -> Vec<T> {
    builds().iter().copied().map(make).collect()
}

fn print_case(case: &str, start: impl Fn(Build) -> TestPod) {
    print_row(case, &for_each_build(start));
}

fn print_row<'a>(case: &str, pods: impl IntoIterator<Item = &'a TestPod>) {
    print!("| {case} |");
    for pod in pods {
        let peak = mib(pod.sidecar().kib("VmHWM"));
        let own = mib(pod.sidecar().kib("RssAnon"));
        print!(" {peak} | {own} |");
    }
    println!();
}

fn print_idle_time(cases: &[(String, &TestPod)]) {
    let read_times =
        || Vec::from_iter(cases.iter().map(|(_case, pod)| cpu::time_of(pod.sidecar())));
    sleep(WARM_UP);
    let before = read_times();
    sleep(IDLE_TIME);
    let after = read_times();

    println!();
    print_heading(&["an idle sidecar with", "of a core"]);
    for (index, (case, _pod)) in cases.iter().enumerate() {
        let used = after[index].saturating_sub(before[index]);
        println!(
            "| {case} | {:.3}% |",
            used.div_duration_f64(IDLE_TIME) * 100.0
        );
    }
}

fn after_changes(build: Build, changes: usize) -> Contender {
    let mut contender = Contender::action(build, &Namespace::new(), COMMAND);
    for _ in 0..changes {
        contender.sample();
    }
    contender.pod.expect_state("g", "Applied");
    contender
}

fn started_in(build: Build, namespace: &Namespace) -> TestPod {
    let name = build.name().replace(' ', "-");
    let mut pod = TestPod::named(namespace, &name, APP);
    pod.folder.build = build;
    pod.start_sidecar();
    pod
}

fn config_with(count: usize, parameter: &str) -> String {
    let mut config = "service: app\nparameters:\n".to_owned();
    for n in 0..count {
        config += &format!("  p{n}: {parameter}\n");
    }
    config
}

fn pod_of(build: Build, config: &str) -> TestPod {
    let mut pod = TestPod::new(config);
    pod.folder.build = build;
    pod
}

fn with_parameters(build: Build, count: usize) -> TestPod {
    let parameter = "{type: string, default: a, set: 'echo {{ value }}'}";
    with_first_parameter_set(build, &config_with(count, parameter))
}

fn with_first_parameter_set(build: Build, config: &str) -> TestPod {
    let mut pod = pod_of(build, config);
    pod.start_sidecar();
    pod.apply(generic("g").set("p0", "web-0"));
    pod.expect_state("g", "Applied");
    pod
}

fn with_patterns(build: Build) -> TestPod {
    let parameter = r"{type: string, pattern: '[\w.-]{1,63}', default: a, set: 'echo {{ value }}'}";
    with_first_parameter_set(build, &config_with(10, parameter))
}

fn among_large_generics(build: Build) -> TestPod {
    let mut pod = pod_of(build, APP);
    for n in 0..200 {
        let mut large = generic(&format!("large-{n}")).service("other");
        for key in 0..60 {
            large = large.set(&format!("p{key}"), "x".repeat(1000));
        }
        pod.namespace.create("generics", large.0);
    }
    pod.start_sidecar();
    pod
}

fn with_large_template(build: Build) -> TestPod {
    const CONFIG: &str = "
service: app
sources: {large: {kind: ConfigMap, name: large}}
files: [{path: out, template: '{{ sources.large.data.text }}'}]";
    let text = |edit: usize| format!("line {edit:04}\n").repeat(100_000);
    let mut pod = pod_of(build, CONFIG);
    let config_map = json!({"metadata": {"name": "large"}, "data": {"text": text(0)}});
    pod.namespace.create("configmaps", config_map);
    pod.start_sidecar();
    for edit in 1..=4 {
        let text = text(edit);
        let patch = json!({"data": {"text": text}});
        pod.namespace.patch("configmaps/large", patch);
        eventually("the file", || pod.read("out") == text);
    }
    pod
}

fn with_generics(build: Build) -> TestPod {
    let mut pod = pod_of(build, APP);
    for n in 0..1000 {
        let overridden = generic(&format!("g-{n}")).set("trace", true);
        pod.namespace.create("generics", overridden.0);
    }
    pod.apply(generic("last").set("level", "info"));
    pod.start_sidecar();
    pod.expect_state("last", "Applied");
    pod
}

fn with_waiting_services(build: Build) -> TestPod {
    let service = |n| {
        APP.replace(
            "service: app",
            &format!("service: app-{n}\nprocess: {{name: ^absent-{n}$}}"),
        )
    };
    let services: Vec<String> = (0..50).map(service).collect();
    let mut pod = pod_of(build, &services.join("---"));
    pod.start_sidecar();
    pod
}
