//! Stores on loopback. Each comes with an endpoint and credentials, so that no client looks anywhere else.

use std::{
    env, fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use etp::sys::TemporaryFolder;
use ring::hmac;

const USER: &str = "tester";
pub const SECRET: &str = "not-a-real-secret";

#[derive(Clone)]
pub struct Access {
    pub address: String,
    pub variables: Vec<(&'static str, String)>,
}

impl Access {
    pub fn s3(port: u16) -> Self {
        let variables = vec![
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{port}")),
            ("AWS_ALLOW_HTTP", "true".to_owned()),
            ("AWS_ACCESS_KEY_ID", USER.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()),
        ];
        Self { address: "s3://bucket/some prefix".to_owned(), variables }
    }

    /// Azurite deletes nothing for an account's shared access signature, so a writer gets the key.
    pub fn azure(port: u16) -> Self {
        Self::azure_with(port, ("AZURE_STORAGE_ACCOUNT_KEY", STANDARD.encode(SECRET)))
    }

    pub fn azure_reader(port: u16) -> Self {
        Self::azure_with(port, ("AZURE_STORAGE_SAS_KEY", signature("rl")))
    }

    fn azure_with(port: u16, credential: (&'static str, String)) -> Self {
        let variables = vec![
            ("AZURE_STORAGE_ENDPOINT", format!("http://127.0.0.1:{port}/{USER}")),
            ("AZURE_ALLOW_HTTP", "true".to_owned()),
            ("AZURE_STORAGE_ACCOUNT_NAME", USER.to_owned()),
            credential,
        ];
        Self { address: "az://bucket".to_owned(), variables }
    }

    pub fn google(port: u16) -> Self {
        let account = serde_json::json!({
            "gcs_base_url": format!("http://127.0.0.1:{port}"),
            "disable_oauth": true,
            "client_email": "",
            "private_key": "",
            "private_key_id": "",
        });
        let variables = vec![("GOOGLE_SERVICE_ACCOUNT_KEY", account.to_string()), ("GOOGLE_ALLOW_HTTP", "true".into())];
        Self { address: "gs://bucket/prefix".to_owned(), variables }
    }

    /// Ends the command line with the address, and gives it these variables in place of the user's own.
    pub fn give(&self, mut command: Command) -> Command {
        for (name, _) in env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|it| upper.starts_with(it)) || upper.ends_with("_PROXY") {
                command.env_remove(name);
            }
        }
        command.env_remove("SERVICE_ACCOUNT").envs(self.variables.iter().cloned()).arg(&self.address);
        command
    }
}

/// It has a bucket or container named `bucket`, and ends when dropped.
pub struct Server {
    pub port: u16,
    process: Child,
    _folder: TemporaryFolder,
}

impl Server {
    pub fn minio() -> Self {
        let folder = TemporaryFolder::new().unwrap();
        let port = free_port();
        fs::create_dir_all(folder.path().join("data/bucket")).unwrap();
        let mut command = Command::new("minio");
        command.args(["server", "data", "--quiet", "--certs-dir", "certs", "--address", &format!("127.0.0.1:{port}")]);
        command.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", SECRET)]);
        command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")]);
        Self::start(command, port, folder, "GET /minio/health/cluster")
    }

    pub fn azurite() -> Self {
        let port = free_port();
        let mut command = Command::new("azurite-blob");
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--silent", "--disableTelemetry"]);
        command.args(["--inMemoryPersistence", "--skipApiVersionCheck"]);
        command.env("AZURITE_ACCOUNTS", format!("{USER}:{}", STANDARD.encode(SECRET)));
        let creation = format!("PUT /{USER}/bucket?restype=container&{}", signature("wc"));
        Self::start(command, port, TemporaryFolder::new().unwrap(), &creation)
    }

    /// Repeats the request until it succeeds.
    fn start(mut command: Command, port: u16, folder: TemporaryFolder, request: &str) -> Self {
        let process = command.current_dir(folder.path()).stdin(Stdio::null()).stdout(Stdio::null()).spawn();
        let process = process.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
        let server = Self { port, process, _folder: folder };
        let start = Instant::now();
        loop {
            let answer = ask(port, request).unwrap_or_else(|error| error.to_string());
            if answer.starts_with("HTTP/1.1 20") {
                return server;
            }
            assert!(start.elapsed() < Duration::from_secs(90), "{command:?} does not answer: {answer}");
            thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn ask(port: u16, request: &str) -> std::io::Result<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    write!(stream, "{request} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

pub fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn free_port() -> u16 {
    listen().1
}

/// An account's shared access signature, as a query.
fn signature(permissions: &str) -> String {
    const EXPIRY: &str = "2999-01-01T00:00:00Z";
    const VERSION: &str = "2019-12-12";
    let signed = format!("{USER}\n{permissions}\nb\nsco\n\n{EXPIRY}\n\n\n{VERSION}\n");
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), signed.as_bytes());
    let tag = STANDARD.encode(tag).replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
    format!("sv={VERSION}&ss=b&srt=sco&sp={permissions}&se={EXPIRY}&sig={tag}")
}
