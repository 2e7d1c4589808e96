//! Changes, read from real repositories of every shape.

use std::process::Command;

use camino::Utf8Path;
use etp::git::{ChangeScope, Diff, Range, Repository};

use crate::support::{Outcome, Repo};

/// main has a.txt, b.txt and lib/c.txt; the checked-out branch edits a.txt.
fn branched() -> Repo {
    let repo = Repo::empty();
    repo.write("a.txt", "old\n").write("b.txt", "b\n").write("lib/c.txt", "c\n").commit("base");
    repo.git(&["checkout", "-qb", "topic"]);
    repo.write("a.txt", "new\n").commit("edit");
    repo
}

fn since(base: &str) -> Range {
    Range { base_ref: Some(base.to_owned()), ..Range::default() }
}

fn diff(workspace: &Utf8Path, range: &Range) -> Diff {
    Repository::open(Some(workspace)).unwrap().diff(range).unwrap()
}

fn changes(diff: &Diff) -> Vec<String> {
    diff.changes.iter().map(|change| format!("{} {}", change.kind, change.path)).collect()
}

#[track_caller]
fn assert_sees_the_edit(workspace: &Utf8Path, base: &str) {
    let diff = diff(workspace, &since(base));
    assert_eq!(changes(&diff), ["modified a.txt"]);
    assert_eq!(diff.read_base("a.txt").unwrap().unwrap(), b"old\n");
    assert_eq!(diff.read_head("a.txt").unwrap().unwrap(), b"new\n");
}

fn clone(repo: &Repo, name: &str, flags: &[&str]) -> camino::Utf8PathBuf {
    let (url, target) = (format!("file://{}", repo.path()), repo.scratch(name));
    repo.git(&[&["clone", "-q"], flags, &[&url, target.as_str()]].concat());
    target
}

#[test]
fn the_base_is_the_merge_base_of_a_branch_tag_or_expression() {
    let repo = branched();
    repo.git(&["tag", "-am", "release", "v1", "main"]);
    repo.git(&["checkout", "-q", "main"]);
    repo.write("b.txt", "later\n").commit("later");
    repo.git(&["checkout", "-q", "topic"]);
    for base in ["main", "v1", "HEAD~1", &repo.git(&["rev-parse", "--short", "main"])] {
        assert_sees_the_edit(repo.path(), base);
    }
    assert_sees_the_edit(&clone(&repo, "only-remote-main", &[]), "main");
}

#[test]
fn uncommitted_work_counts_unless_only_commits_are_asked_for() {
    let repo = branched();
    repo.write(".git/info/exclude", "ignored.txt\n").write("ignored.txt", "").write("staged.txt", "");
    repo.git(&["add", "staged.txt"]);
    repo.git(&["mv", "lib/c.txt", "lib/d.txt"]);
    repo.write("a.txt", "old\n").delete("b.txt").write("né w/данные.txt", "");

    let all = diff(repo.path(), &since("main"));
    let expected =
        ["deleted b.txt", "deleted lib/c.txt", "added lib/d.txt", "added né w/данные.txt", "added staged.txt"];
    assert_eq!((changes(&all), all.dirty), (expected.map(String::from).to_vec(), true));

    let committed = diff(repo.path(), &Range { changes: ChangeScope::BaseHead, ..since("main") });
    assert_eq!((changes(&committed), committed.dirty), (vec!["modified a.txt".to_owned()], false));
    assert_eq!(committed.read_head("a.txt").unwrap().unwrap(), b"new\n");
}

#[test]
fn an_edit_that_git_was_told_to_overlook_still_counts() {
    let repo = branched();
    repo.git(&["update-index", "--assume-unchanged", "b.txt"]);
    repo.git(&["update-index", "--skip-worktree", "lib/c.txt"]);
    assert!(!diff(repo.path(), &since("HEAD")).dirty);
    repo.write("b.txt", "edited\n").write("lib/c.txt", "edited\n");
    let diff = diff(repo.path(), &since("HEAD"));
    assert_eq!(changes(&diff), ["modified b.txt", "modified lib/c.txt"]);
    assert!(diff.dirty);
}

#[test]
fn a_head_that_is_not_checked_out_is_exported_and_then_cleared_away() {
    let repo = branched();
    repo.git(&["checkout", "-q", "main"]);
    repo.write("b.txt", "uncommitted\n");
    let index = std::fs::read(repo.path().join(".git/index")).unwrap();

    let diff = diff(repo.path(), &Range { head_ref: Some("topic".into()), ..since("main") });
    let export = diff.workspace().to_owned();
    assert_eq!(changes(&diff), ["modified a.txt"]);
    assert_eq!(std::fs::read(export.join("a.txt")).unwrap(), b"new\n");
    drop(diff);
    assert!(!export.exists());
    assert_eq!((repo.read("a.txt"), repo.read("b.txt")), ("old\n".into(), "uncommitted\n".into()));
    assert_eq!(std::fs::read(repo.path().join(".git/index")).unwrap(), index);
}

#[test]
fn paths_start_at_a_subfolder_that_is_the_workspace() {
    let repo = branched();
    repo.write("lib/c.txt", "edited\n");
    let diff = diff(&repo.path().join("lib"), &since("main"));
    assert_eq!(changes(&diff), ["modified ../a.txt", "modified c.txt"]);
    assert_eq!(diff.read_base("../a.txt").unwrap().unwrap(), b"old\n");
}

#[test]
fn line_ends_that_git_converts_are_no_change() {
    let repo = branched();
    repo.git(&["config", "core.autocrlf", "true"]);
    repo.write("b.txt", "b\r\n").write("lib/c.txt", "edited\r\n");
    assert_eq!(changes(&diff(repo.path(), &since("HEAD"))), ["modified lib/c.txt"]);
}

#[test]
#[cfg(unix)]
fn a_script_that_loses_its_executable_bit_has_changed() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let repo = branched();
    let set_mode = |mode| fs::set_permissions(repo.path().join("b.txt"), fs::Permissions::from_mode(mode)).unwrap();
    let changed_since = |base| changes(&diff(repo.path(), &since(base)));
    set_mode(0o755);
    assert!(changed_since("HEAD").is_empty());
    repo.commit("gain");
    set_mode(0o644);
    assert_eq!(changed_since("HEAD"), ["modified b.txt"]);
    repo.commit("lose");
    assert_eq!(changed_since("HEAD~"), ["modified b.txt"]);
}

#[test]
fn every_kind_of_clone_gives_the_same_changes() {
    let repo = branched();
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    assert_sees_the_edit(&clone(&repo, "partial", &["--filter=blob:none"]), "main");
    assert_sees_the_edit(&clone(&repo, "treeless", &["--filter=tree:0"]), "main");
    assert_sees_the_edit(&clone(&repo, "shallow", &["--depth=2", "--no-single-branch"]), "main");

    let sparse = clone(&repo, "sparse", &[]);
    repo.git(&["-C", sparse.as_str(), "sparse-checkout", "set", "--cone", "--sparse-index", "elsewhere"]);
    assert_sees_the_edit(&sparse, "main");
    let repository = Repository::open(Some(&sparse)).unwrap();
    assert!(repository.export(&repository.commit("HEAD").unwrap()).unwrap().root().join("lib/c.txt").exists());
    assert!(!sparse.join("lib").exists());

    let linked = repo.scratch("linked");
    repo.git(&["worktree", "add", "-q", "--detach", linked.as_str(), "topic"]);
    assert_sees_the_edit(&linked, "main");

    // Older versions of git cannot make one, and so cannot meet one.
    if Outcome::of(Command::new("git").args(["clone", "-h"])).stdout.contains("ref-format") {
        assert_sees_the_edit(&clone(&repo, "reftable", &["--ref-format=reftable"]), "main");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_to_the_root_and_to_files() {
    let repo = branched();
    std::os::unix::fs::symlink(repo.path(), repo.scratch("link")).unwrap();
    assert_sees_the_edit(&repo.scratch("link"), "main");

    std::os::unix::fs::symlink("../a.txt", repo.path().join("lib/link.txt")).unwrap();
    repo.commit("link");
    assert_eq!(diff(repo.path(), &since("HEAD")).read_base("lib/link.txt").unwrap().unwrap(), b"new\n");
}

#[test]
fn a_submodule_is_compared_file_by_file() {
    let (inner, outer) = (branched(), Repo::empty());
    outer.git(&["submodule", "add", "-q", "-b", "main", inner.path().as_str(), "ext"]);
    let base = outer.commit("base");
    outer.git(&["-C", "ext", "checkout", "-q", "origin/topic"]);
    outer.commit("move the submodule");
    outer.write("ext/lib/c.txt", "uncommitted\n");

    let moved = diff(outer.path(), &since(&base));
    assert_eq!(changes(&moved), ["modified ext/a.txt", "modified ext/lib/c.txt"]);
    assert!(moved.dirty);
    assert_eq!(moved.read_base("ext/a.txt").unwrap().unwrap(), b"old\n");
    let export = moved.repository.export(&moved.base_commit).unwrap();
    assert_eq!(std::fs::read(export.root().join("ext/a.txt")).unwrap(), b"old\n");
    assert_eq!(outer.read("ext/a.txt"), "new\n");

    assert_eq!(changes(&diff(&clone(&outer, "without-submodule", &[]), &since(&base))), ["modified ext"]);
}

#[test]
fn a_missing_base_prints_the_command_that_mends_it() {
    let repo = branched();
    repo.git(&["tag", "-am", "release", "v1", "main"]);
    let shapes: [(&[&str], &str); 5] = [
        (&["--depth=1"], "main"),
        (&["--depth=1"], "v1"),
        (&["--depth=1"], "HEAD~1"),
        (&["--depth=1", "--no-single-branch"], "origin/main"),
        (&["--single-branch"], "origin/main"),
    ];
    for (number, (flags, base)) in shapes.into_iter().enumerate() {
        let folder = clone(&repo, &format!("clone{number}"), flags);
        let refusal = repo.etp(&["plan", "--workspace", folder.as_str(), "--base-ref", base]).refuses_with("git fetch");
        let remedy: Vec<_> = refusal.stderr.lines().last().unwrap().split_whitespace().skip(1).collect();
        repo.git(&[&["-C", folder.as_str()], &remedy[..]].concat());
        assert_sees_the_edit(&folder, base);
    }
}

#[test]
fn the_default_base_is_the_pull_requests_target_then_the_remotes_head_then_main() {
    let repo = branched();
    let base_of = |command: &mut Command| {
        Outcome::of(command.arg("plan")).succeeds().stdout.split(' ').nth(1).unwrap().to_owned()
    };
    assert_eq!(base_of(&mut repo.command()), "main");

    repo.git(&["branch", "release", "main"]);
    repo.git(&["checkout", "-qb", "trunk", "main"]);
    let folder = clone(&repo, "clone", &[]);
    assert_eq!(base_of(repo.command().current_dir(&folder)), "origin/trunk");
    assert_eq!(base_of(repo.command().current_dir(&folder).env("GITHUB_BASE_REF", "release")), "origin/release");
}
