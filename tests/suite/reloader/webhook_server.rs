//! A web server on loopback for webhooks and alerts. It also stands in for a proxy, and then passes nothing on.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct WebhookServer {
    pub address: String,
    requests: mpsc::Receiver<ReceivedRequest>,
}

pub struct ReceivedRequest {
    /// Such as `POST /hook HTTP/1.1`.
    pub line: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl WebhookServer {
    /// Answers 503 on the first `failures` connections, and 200 on the others.
    pub fn start(failures: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for (count, stream) in listener.incoming().flatten().enumerate() {
                let status = if count < failures { 503 } else { 200 };
                // A request that fails is missing from the queue, which fails the test.
                let _ = serve(&stream, status, &sender);
            }
        });
        Self { address, requests }
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook/t0ken", self.address)
    }

    #[track_caller]
    pub fn next(&self) -> ReceivedRequest {
        self.requests
            .recv_timeout(Duration::from_secs(45))
            .expect("a request")
    }
}

impl ReceivedRequest {
    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok);
        let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut headers = BTreeMap::new();
        for header in lines {
            let Some((name, value)) = header.split_once(": ") else {
                break;
            };
            headers.insert(name.to_lowercase(), value.to_owned());
        }
        let length = headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap());
        let body = io::read_to_string(reader.take(length))?;
        Ok(Self {
            line,
            headers,
            body,
        })
    }

    /// The `user:password` in this header.
    #[track_caller]
    pub fn basic_auth(&self, header: &str) -> String {
        let encoded = self.headers[header].strip_prefix("Basic ").unwrap();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    }
}

fn serve(
    mut stream: &TcpStream,
    status: u16,
    requests: &mpsc::Sender<ReceivedRequest>,
) -> io::Result<()> {
    let request = ReceivedRequest::read(stream)?;
    requests.send(request).map_err(io::Error::other)?;
    write!(
        stream,
        "HTTP/1.1 {status} Done\r\nContent-Length: 0\r\n\r\n"
    )
}
