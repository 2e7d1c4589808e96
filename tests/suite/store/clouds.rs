//! The one command on S3 and Azure, and what a store's faults cost.

use std::{
    io::{BufRead, BufReader, Read, Write},
    sync::mpsc,
    thread,
};

use etp::{
    formats::{
        refinement::{RefinementReason, RefinementReceipt},
        workflow::layout,
    },
    reuse::run_root::RunRoot,
    sys::CiSystem,
};

use super::{
    EVERYTHING, HALVES, PRICES, TAXES,
    hosts::{Event, selection, stage},
    servers::{Access, SECRET, Server, listen},
};
use crate::support::{Outcome, Repo};

#[test]
fn gitlab_shares_a_store_on_s3() {
    let server = Server::minio();
    let access = Access::s3(server.port);
    eight_writers_lose_nothing(&access);
    a_scope_stays_bounded(&access);
    a_pull_request_is_tested_once(CiSystem::GitLab, &access);

    let repo = without_tests();
    let mut stranger = access.clone();
    stranger.variables.push(("AWS_SECRET_ACCESS_KEY", "another".to_owned()));
    assert_one_warning(&repo, &stranger, "credentials do not allow it");
    assert_one_warning(&repo, &Access { address: "s3://other".to_owned(), ..access }, "does not exist");
}

#[test]
fn azure_pipelines_shares_a_store_on_azure() {
    let server = Server::azurite();
    let access = Access::azure(server.port);
    eight_writers_lose_nothing(&access);
    a_scope_stays_bounded(&access);
    a_pull_request_is_tested_once(CiSystem::Azure, &access);

    let repo = without_tests();
    let reader = Access::azure_reader(server.port);
    run(&repo, &access);
    assert!(assert_one_warning(&repo, &reader, "cannot write").contains("The last green commit"));
}

#[test]
fn eight_writers_lose_nothing_in_a_folder() {
    eight_writers_lose_nothing(&Access { address: "../store".to_owned(), variables: Vec::new() });
}

#[test]
fn a_store_that_is_silent_or_hangs_up_costs_one_wait_and_one_warning() {
    let repo = without_tests();
    let (silent, port) = listen();
    assert_one_warning(&repo, &Access::s3(port), "no answer in 10 s");
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);

    let (rude, port) = listen();
    thread::spawn(move || rude.incoming().for_each(drop));
    assert_one_warning(&repo, &Access::azure_reader(port), "check the store's address");
}

/// There is no server for Google's service to test against, so this one only shows what etp asks of it.
#[test]
fn google_is_asked_for_a_few_objects_and_for_a_conditional_write() {
    let (listener, port) = listen();
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let status = if head[0].starts_with("PUT") { "200 OK" } else { "404 Not Found" };
            sender.send(head.join("\n")).unwrap();
            write!(&stream, "HTTP/1.1 {status}\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .unwrap();
        }
    });
    let outcome = run(&without_tests(), &Access::google(port));
    assert!(!outcome.stderr.contains("warning"), "{outcome:#?}");
    let requests = Vec::from_iter(requests.try_iter());
    let last = requests.last().unwrap();
    assert!(requests.len() <= 6 && last.starts_with("PUT /bucket/prefix"), "{requests:#?}");
    assert!(last.contains("x-goog-if-generation-match: 0"), "{last}");
}

#[test]
fn an_address_that_can_never_work_is_refused_and_no_secret_is_repeated() {
    let repo = Repo::bare_folder();
    let inspect = |address: &str| {
        let mut command = repo.command();
        command.args(["store", "inspect"]);
        Outcome::of(&mut Access { address: address.to_owned(), ..Access::s3(listen().1) }.give(command))
    };
    for address in ["ftp://bucket", "s3:///prefix", "s3://bucket/a//b"] {
        inspect(address).refuses_with("is no store");
    }
    for address in ["s3://me:hush@bucket", "s3://bucket?sig=hush"] {
        assert!(!inspect(address).refuses_with("in variables").stderr.contains("hush"));
    }
}

/// A run of it is green with no build.
fn without_tests() -> Repo {
    let repo = Repo::empty();
    repo.write("notes.md", "text").commit("base");
    repo
}

fn run(repo: &Repo, access: &Access) -> Outcome {
    Outcome::of(&mut access.give(stage(repo, CiSystem::GitHub, Event::Push, "run --store"))).succeeds()
}

/// Returns the log.
#[track_caller]
fn assert_one_warning(repo: &Repo, access: &Access, text: &str) -> String {
    let log = run(repo, access).stderr;
    let warnings = Vec::from_iter(log.lines().filter(|line| line.starts_with("warning")));
    assert!(warnings.len() == 1 && warnings[0].contains(text), "{warnings:#?}");
    assert!(!log.contains("sig=") && !log.contains(SECRET), "{log}");
    log
}

fn eight_writers_lose_nothing(access: &Access) {
    let repo = without_tests();
    let job = |words: String| access.give(stage(&repo, CiSystem::GitLab, Event::Push, &format!("{words} --store")));
    let mut finalizers = Vec::new();
    for number in 0..8 {
        Outcome::of(&mut job(format!("plan --scope {number} --run-root ../{number}"))).succeeds();
        finalizers.push(job(format!("finalize --run-root ../{number}")));
    }
    thread::scope(|threads| {
        for mut finalizer in finalizers {
            threads.spawn(move || Outcome::of(&mut finalizer).succeeds());
        }
    });
    assert_eq!(look_after(&repo, access, "prune"), "Removed 0 expired states\n");
    let listing = look_after(&repo, access, "inspect");
    assert!(listing.starts_with("acme/shop\n  default-branch: 8 green states"), "{listing}");
}

fn a_scope_stays_bounded(access: &Access) {
    let repo = without_tests();
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    for push in 0..17 {
        repo.write("notes.md", push.to_string()).commit("notes");
        Outcome::of(&mut access.give(stage(&repo, CiSystem::GitLab, Event::Fork, "run --store"))).succeeds();
    }
    let listing = look_after(&repo, access, "inspect");
    assert!(listing.contains("forks/7: 16 green states") && listing.contains("(17 objects"), "{listing}");
}

fn look_after(repo: &Repo, access: &Access, verb: &str) -> String {
    let mut command = repo.command();
    command.args(["store", verb]);
    Outcome::of(&mut access.give(command)).succeeds().stdout
}

/// Only the first two jobs build.
fn a_pull_request_is_tested_once(system: CiSystem, access: &Access) {
    let repo = Repo::evaluated_sample();
    let job = |event, verb: &str| {
        let command = stage(&repo, system, event, &format!("{verb} --run-root ../run --store"));
        let outcome = Outcome::of(&mut access.give(command)).succeeds();
        assert!(!outcome.stderr.contains("warning"), "{outcome:#?}");
        selection(&repo)
    };
    let root = || RunRoot::open(&repo.scratch("run")).unwrap();
    assert_eq!(job(Event::Push, "run"), EVERYTHING);

    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.edit(PRICES, "cents + cents / 5", "cents / 5 + cents").commit("taxes");
    assert_eq!(job(Event::PullRequest, "plan"), [TAXES]);
    for verb in ["build", "test"] {
        Outcome::of(&mut stage(&repo, system, Event::PullRequest, &format!("{verb} --run-root ../run"))).succeeds();
    }
    job(Event::PullRequest, "finalize");
    let refinement: RefinementReceipt = root().read(layout::REFINEMENT).unwrap();
    assert!(refinement.reason_codes.contains(&RefinementReason::ComparedWithBase));
    assert!(root().artifact(layout::HISTORY).is_some(), "main's durations came too");
    assert_eq!(job(Event::Fork, "plan"), [TAXES], "a fork does not read another pull request's runs");

    repo.git(&["switch", "--quiet", "main"]);
    repo.write("notes.md", "text").commit("notes");
    assert!(job(Event::Push, "run").is_empty());
    repo.git(&["rebase", "--quiet", "main", "topic"]);
    assert!(job(Event::PullRequest, "run").is_empty());
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--squash", "topic"]);
    repo.commit("squashed");
    assert!(job(Event::Push, "run").is_empty());

    repo.edit(PRICES, "cents / 2", "cents / 3").commit("broken");
    assert_eq!(job(Event::Push, "plan"), [HALVES]);
    let snapshot = root().carriers(layout::BASE_CARRIERS).unwrap().unwrap();
    assert_eq!(snapshot.index.projects.len(), 4, "the merge built nothing, and took over the pull request's carriers");
}
