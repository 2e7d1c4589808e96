//! `etp watch`, in a real terminal.

#![cfg(target_os = "linux")]

use std::{
    fs,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::support::{Outcome, Repo};

const PRICES: &str = "src/Lib/Prices.cs";
const PATIENCE: Duration = Duration::from_secs(180);

/// Tells that it has started, and then never ends.
const ENDLESS_TEST: &str = r#"namespace Lib.Tests;
public class EndlessTests
{
    [Fact]
    public void Waits()
    {
        File.WriteAllText("MARK", "");
        Thread.Sleep(600_000);
    }
}"#;

/// A tmux server of its own, with a shell that runs the watch and then says how it ended.
struct Terminal<'a>(&'a Repo);

impl<'a> Terminal<'a> {
    fn open(repo: &'a Repo) -> Self {
        let script =
            r#"WATCHED="$PWD" "$0" watch --base-ref main; echo "exit $?"; stty -a | grep -o '.icanon'; read end"#;
        let terminal = Self(repo);
        terminal.tmux(&["new-session", "-d", "-x", "150", "-y", "30", "sh", "-c", script, env!("CARGO_BIN_EXE_etp")]);
        terminal
    }

    fn tmux(&self, words: &[&str]) -> String {
        let mut command = self.0.isolate(Command::new("tmux"));
        command.args(["-f", "/dev/null", "-S", self.0.scratch("tmux").as_str()]).args(words);
        Outcome::of(&mut command).stdout
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    #[track_caller]
    fn shows(&self, texts: &[&str]) -> String {
        let mut screen = String::new();
        let has_come = eventually(|| {
            screen = self.screen();
            texts.iter().all(|text| screen.contains(text))
        });
        assert!(has_come, "expected {texts:?} in:\n{screen}");
        screen
    }

    /// The watch and all that descends from it carry the variable.
    fn process_count(&self) -> usize {
        let mark = format!("WATCHED={}\0", self.0.path());
        let environments = fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("environ")));
        environments.filter(|bytes| memchr::memmem::find(bytes, mark.as_bytes()).is_some()).count()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if holds() {
            return true;
        }
        thread::sleep(Duration::from_millis(100));
    }
    false
}

fn start_endless_test(repo: &Repo, mark: &str) {
    let mark = repo.scratch(mark);
    repo.write("tests/Lib.Tests/More/EndlessTests.cs", ENDLESS_TEST.replace("MARK", mark.as_str()));
    assert!(eventually(|| mark.exists()), "a test in a new folder runs");
}

#[test]
fn a_watch_follows_the_checkout_and_its_keys_and_leaves_nothing_behind() {
    let repo = Repo::evaluated_sample();
    repo.git(&["switch", "--quiet", "--create", "broken"]);
    repo.edit(PRICES, "cents / 2", "cents / 3").commit("broken");
    repo.git(&["switch", "--quiet", "main"]);
    let terminal = Terminal::open(&repo);
    terminal.shows(&["PASS no test had to run", "(run 1)", "q quit"]);

    repo.write("src/Lib/obj/ignored.cs", "").write(PRICES, repo.read(PRICES));
    thread::sleep(Duration::from_millis(700));
    terminal.press(&["f"]);
    terminal.shows(&["PASS", "(run 2, failed tests)"]);

    repo.git(&["switch", "--quiet", "broken"]);
    terminal.shows(&["FAIL 0 passed, 1 failed", "Lib.Tests.PricesTests.Halves", "PricesTests.cs:", "Expected"]);

    // The next save ends a run that would never end by itself.
    start_endless_test(&repo, "first");
    repo.delete("tests/Lib.Tests/More/EndlessTests.cs").edit(PRICES, "cents / 3", "cents >> 1");
    assert!(!terminal.shows(&["PASS 1 passed"]).contains("Halves"));

    terminal.press(&["/", "Name=(", "Enter"]);
    terminal.shows(&["filter: Name=(_"]);
    terminal.press(&["Escape"]);
    terminal.shows(&["q quit"]);
    terminal.press(&["/", "Greetx", "BSpace", "s", "Enter", "a"]);
    terminal.shows(&["PASS 1 passed", "all tests, filter "]);
    terminal.press(&["/", "Enter"]);

    let project = repo.read("src/Lib/Lib.csproj");
    let excluded = r#"<ItemGroup><Compile Remove="Prices.cs" /></ItemGroup></Project>"#;
    repo.edit("src/Lib/Lib.csproj", "</Project>", excluded);
    terminal.shows(&["FAIL the build failed", "error CS"]);
    repo.write("src/Lib/Lib.csproj", project);

    start_endless_test(&repo, "second");
    assert!(terminal.process_count() >= 3);
    terminal.press(&["q"]);
    terminal.shows(&["exit 0", " icanon"]);
    assert_eq!(terminal.process_count(), 0);
}

#[test]
fn a_watch_ends_with_its_terminal() {
    let repo = Repo::evaluated_sample();
    let terminal = Terminal::open(&repo);
    terminal.shows(&["PASS"]);
    assert_eq!(terminal.process_count(), 1);
    terminal.tmux(&["kill-server"]);
    assert!(eventually(|| terminal.process_count() == 0));
}

#[test]
fn without_a_terminal_each_result_is_printed_and_an_error_does_not_end_the_watch() {
    let repo = Repo::evaluated_sample();
    let log = repo.scratch("log");
    let mut command = repo.command();
    command.args(["watch", "--base-ref", "later"]).stdin(Stdio::null()).stdout(fs::File::create(&log).unwrap());
    let mut watch = command.spawn().unwrap();
    let prints = |text: &str| eventually(|| fs::read_to_string(&log).unwrap().contains(text));

    let has_refused = prints("no commit named later");
    repo.git(&["switch", "--quiet", "--create", "later"]);
    repo.write("notes.md", "text");
    let has_recovered = prints("PASS no test had to run");
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(has_refused && has_recovered, "{}", fs::read_to_string(&log).unwrap());
}
