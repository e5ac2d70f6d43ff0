//! The CPU time and the memory that `inject` takes for the manifests of a whole cluster.

use crate::{
    cpu,
    growth::{Figure, LINEAR, Row},
    support::{Build, Folder, finish},
};

/// The last release does not choose a recipe by itself.
const INJECT: [&str; 3] = ["inject", "--recipe", "nginx"];

const DEPLOYMENT: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-N, namespace: team-T}
spec:
  selector: {matchLabels: {app: web-N}}
  template:
    metadata: {labels: {app: web-N}}
    spec:
      containers:
      - {name: nginx, image: 'nginx:1.29', ports: [{containerPort: 80}]}
";

/// What else a chart has for a workload, of the kinds that `inject` reads.
const NEIGHBOURS: &str = "---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web-N, namespace: team-T}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web-N, namespace: team-T}
spec:
  podSelector: {matchLabels: {app: web-N}}
  egress: [{ports: [{port: 443}]}]
";

pub const ROWS: &[Row] = &[
    Row {
        name: "inject",
        case: "`inject`, so many Deployments",
        sizes: [1000, 10_000],
        released_sizes: None,
        target: LINEAR,
        measure: first_run,
    },
    Row {
        name: "inject-again",
        case: "`inject` on its own output, with an account and a NetworkPolicy for each",
        sizes: [300, 3000],
        released_sizes: Some(&[50, 500]),
        target: LINEAR,
        measure: second_run,
    },
];

fn first_run(build: Build, count: usize) -> Figure {
    time_inject(build, &copies_of(DEPLOYMENT, count))
}

fn second_run(build: Build, count: usize) -> Figure {
    let manifests = copies_of(&[DEPLOYMENT, NEIGHBOURS].concat(), count);
    let injected = finish(build.command().args(INJECT), &manifests).ok();
    time_inject(build, &injected)
}

/// Spread over three namespaces.
fn copies_of(manifest: &str, count: usize) -> String {
    let copy = |n: usize| {
        let named = manifest.replace("web-N", &format!("web-{n}"));
        named.replace("team-T", &format!("team-{}", n % 3))
    };
    (0..count).map(copy).collect()
}

fn time_inject(build: Build, manifests: &str) -> Figure {
    let folder = Folder::new();
    folder.write("manifests.yaml", manifests);
    cpu::run(
        build
            .command()
            .args(INJECT)
            .arg(folder.path("manifests.yaml")),
    )
}
