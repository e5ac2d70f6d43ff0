//! A web server on loopback that answers each path as it is told to, and notes what it is asked.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct Server {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    answers: BTreeMap<String, Vec<u8>>,
    requests: Vec<String>,
}

impl Server {
    /// A path that has no answer keeps its caller waiting.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        let state = Arc::clone(&server.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || serve(&stream, &state));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn answer(&self, path: &str, status: u16, body: impl AsRef<[u8]>) {
        let body = body.as_ref();
        let head = format!(
            "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        self.set(path, [head.as_bytes(), body].concat());
    }

    pub fn redirect(&self, path: &str, location: &str) {
        let answer = format!("HTTP/1.1 302 X\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n");
        self.set(path, answer.into());
    }

    pub fn answer_gzipped(&self, path: &str, packed: &[u8]) {
        let head = format!(
            "HTTP/1.1 200 X\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n",
            packed.len()
        );
        self.set(path, [head.as_bytes(), packed].concat());
    }

    fn set(&self, path: &str, answer: Vec<u8>) {
        self.state
            .lock()
            .unwrap()
            .answers
            .insert(path.to_owned(), answer);
    }

    /// Each as `METHOD PATH`, then its `user:password`, referer, content type and body, if it has them.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |start: &str| head.iter().find_map(|line| line.strip_prefix(start));
    let length = header("Content-Length: ").map_or(0, |length| length.parse().unwrap());

    let mut words: Vec<String> = head[0].split(' ').take(2).map(str::to_owned).collect();
    if let Some(encoded) = header("Authorization: Basic ") {
        words.push(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap());
    }
    words.extend(header("Referer: ").map(str::to_owned));
    words.extend(header("Content-Type: ").map(str::to_owned));
    words.push(io::read_to_string(reader.by_ref().take(length))?);

    let answer = {
        let mut state = state.lock().unwrap();
        state.requests.push(words.join(" ").trim_end().to_owned());
        state.answers.get(&words[1]).cloned()
    };
    match answer {
        Some(answer) => stream.write_all(&answer),
        None => io::copy(&mut reader, &mut io::sink()).map(drop),
    }
}
