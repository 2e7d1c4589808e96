//! A command gives the same result through a server as without one.

use std::{fs, process::Command};

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::support::{Outcome, Repo};

/// Stops the server, however the test ends.
struct Server<'a>(&'a Repo);

impl<'a> Server<'a> {
    fn start(repo: &'a Repo, protocol: &str) -> Self {
        Outcome::of(repo.command().args(["server", "start"]).env("ETP_SERVER_PROTOCOL", protocol)).succeeds();
        Self(repo)
    }

    fn descriptor(&self) -> (Utf8PathBuf, Value) {
        let session = self.0.cache().join("servers").read_dir_utf8().unwrap().next().unwrap().unwrap();
        let file = session.path().join("server.json");
        let content = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        (file, content)
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.0.etp(&["server", "stop"]);
    }
}

fn client(repo: &Repo, words: &str) -> Command {
    let mut command = repo.command();
    command.args(words.split(' ')).env("ETP_EXECUTION_MODE", "server");
    command
}

#[test]
fn results_equal_those_without_a_server() {
    let repo = Repo::sample();
    repo.git(&["branch", "release"]);
    for (protocol, old, new) in [("messagepack", "cents / 2", "cents >> 1"), ("json", "cents / 5", "cents / 4")] {
        let _server = Server::start(&repo, protocol);
        let same = |words: &str, base: &str| {
            let mut command = client(&repo, words);
            command.current_dir(repo.path().join("src")).env("GITHUB_BASE_REF", base);
            let (served, own) = (Outcome::of(&mut command), Outcome::of(command.env_remove("ETP_EXECUTION_MODE")));
            assert_eq!((served.code, &served.stdout, &served.stderr), (own.code, &own.stdout, &own.stderr));
            served
        };
        same("plan", "").succeeds();
        repo.edit("src/Lib/Prices.cs", old, new);
        assert!(same("plan --output ../../plan.json", "release").stdout.starts_with("From release"));
        assert!(same("plan", "").stdout.starts_with("From main"));
        same("plan", "nowhere").refuses_with("no commit named nowhere");
        same("plan --no-such-flag", "").refuses_with("--no-such-flag");
    }
}

#[test]
fn each_served_command_gets_the_log_that_it_asks_for() {
    let repo = Repo::sample();
    let _server = Server::start(&repo, "");
    let log = |command: &mut Command| Outcome::of(command).succeeds().stderr;
    assert_eq!(log(&mut client(&repo, "plan")), "");
    assert!(log(&mut client(&repo, "plan -v")).contains("starts: git"));
    assert_eq!(log(&mut client(&repo, "plan")), "");
    assert!(log(client(&repo, "plan").env("ETP_LOG", "info")).contains("starts: git"));
    // A server that was handed this command would wait for itself to end.
    Outcome::of(&mut client(&repo, "-v server stop")).succeeds();
}

/// Sends the server a command that needs no project.
fn ask(repo: &Repo) -> Outcome {
    Outcome::of(&mut client(repo, "local gc"))
}

#[test]
fn a_session_without_a_server_is_a_clear_error() {
    let repo = Repo::empty();
    ask(&repo).refuses_with("is not running");
    let _server = Server::start(&repo, "");
    Outcome::of(client(&repo, "local gc").env("ETP_SERVER_SESSION", "other")).refuses_with("is not running");
}

#[test]
fn a_second_start_leaves_the_server_running() {
    let repo = Repo::empty();
    let _server = Server::start(&repo, "");
    assert!(repo.etp(&["server", "start"]).succeeds().stdout.contains("running already"));
    ask(&repo).succeeds();
}

#[test]
fn a_wrong_token_is_refused_and_the_server_lives_on() {
    let repo = Repo::empty();
    let server = Server::start(&repo, "");
    let (file, descriptor) = server.descriptor();
    fs::write(&file, descriptor.to_string().replace(descriptor["Token"].as_str().unwrap(), "guess")).unwrap();
    let refused = ask(&repo);
    // Without its token the server could not be stopped, so this comes before any assertion.
    fs::write(&file, descriptor.to_string()).unwrap();
    refused.refuses_with("the token is wrong");
    ask(&repo).succeeds();
}

#[cfg(unix)]
#[test]
fn the_descriptor_and_the_socket_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let repo = Repo::empty();
    let server = Server::start(&repo, "");
    let (file, descriptor) = server.descriptor();
    let socket = Utf8PathBuf::from(descriptor["Endpoint"].as_str().unwrap());
    for private in [file, socket] {
        assert_eq!(private.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[cfg(unix)]
#[test]
fn a_killed_server_is_a_clear_error() {
    let repo = Repo::empty();
    let server = Server::start(&repo, "");
    let (_, descriptor) = server.descriptor();
    Outcome::of(Command::new("sh").args(["-c", &format!("kill -KILL {}", descriptor["ProcessId"])])).succeeds();
    ask(&repo).refuses_with("died");

    let socket = Utf8PathBuf::from(descriptor["Endpoint"].as_str().unwrap());
    fs::remove_dir_all(socket.parent().unwrap()).unwrap();
    assert!(repo.etp(&["server", "stop"]).succeeds().stdout.contains("was not running"));
}
