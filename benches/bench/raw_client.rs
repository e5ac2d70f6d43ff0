//! The least that can talk to the API server: blocking TLS and no parsing. It makes the writes, and is the floor.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::Path,
    sync::Arc,
};

use kube::{
    Config,
    client::ConfigExt,
    config::{KubeConfigOptions, Kubeconfig},
};
use rustls::{ClientConnection, StreamOwned};
use serde_json::json;

use crate::support::Namespace;

pub struct RawClient {
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
    token: String,
    accept: &'static str,
}

impl RawClient {
    pub fn connect(namespace: &Namespace) -> Self {
        Self::connect_with(&namespace.cluster.kubeconfig())
    }

    pub fn connect_with(kubeconfig: &Path) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
        let user = &json!(kubeconfig)["users"][0]["user"];
        let token = user["token"].as_str().unwrap().to_owned();
        let config = resolve(kubeconfig);

        let tcp = TcpStream::connect(config.cluster_url.authority().unwrap().as_str()).unwrap();
        tcp.set_nodelay(true).unwrap();
        let tls_config = Arc::new(config.rustls_client_config().unwrap());
        let tls = ClientConnection::new(tls_config, "localhost".try_into().unwrap()).unwrap();
        Self {
            stream: BufReader::new(StreamOwned::new(tls, tcp)),
            token,
            accept: "*/*",
        }
    }

    /// Has the API server answer with only each object's metadata.
    pub fn metadata_only(self) -> Self {
        Self {
            accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            ..self
        }
    }

    /// A watch on the objects of this kind, from now on.
    pub fn watch(namespace: &Namespace, plural: &str) -> Self {
        let list = namespace.get(&format!("{plural}?limit=1"));
        let version = list["metadata"]["resourceVersion"].as_str().unwrap();
        let path = namespace.path(&format!("{plural}?watch=true&resourceVersion={version}"));

        let mut client = Self::connect(namespace);
        client.send(&client.encode("GET", &path, ""));
        client
    }

    /// Encoding is apart from sending, so that it is not measured.
    pub fn encode(&self, method: &str, path: &str, body: &str) -> String {
        format!(
            "{method} {path} HTTP/1.1\r\n\
             Host: localhost\r\n\
             Authorization: Bearer {}\r\n\
             Accept: {}\r\n\
             Content-Type: application/merge-patch+json\r\n\
             Content-Length: {}\r\n\
             \r\n\
             {body}",
            self.token,
            self.accept,
            body.len()
        )
    }

    pub fn send(&mut self, request: &str) {
        let stream = self.stream.get_mut();
        stream.write_all(request.as_bytes()).unwrap();
        stream.flush().unwrap();
    }

    /// Reads up to the end of the next object, in an answer or in a watch, and gives it.
    pub fn next_object(&mut self) -> String {
        let mut lines = (&mut self.stream).lines().map(Result::unwrap);
        let object = lines.find(|line| line.starts_with('{')).unwrap();
        assert!(!object.contains(r#""kind":"Status""#), "{object}");
        object
    }

    /// Reads a watch up to the next object that holds these words.
    pub fn skip_to(&mut self, words: &str) {
        while !self.next_object().contains(words) {}
    }
}

fn resolve(kubeconfig: Kubeconfig) -> Config {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let options = KubeConfigOptions::default();
    let config = Config::from_custom_kubeconfig(kubeconfig, &options);
    runtime.unwrap().block_on(config).unwrap()
}
