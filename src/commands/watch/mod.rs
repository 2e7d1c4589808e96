//! `etp watch`: `etp test` at each save.
//!
//! Each run is another etp process with the same flags (`run`), so that ending its process tree cancels it at any point.
//! This process hears of saves (`saves`) and keys, chooses the next run, and shows the news that the run writes.

mod run;
mod saves;

use std::{
    ffi::OsString,
    sync::mpsc::{self, Receiver},
    time::Duration,
};

pub use run::run_once;

use self::{
    run::{Order, Runner},
    saves::{Change, Saves},
};
use super::test::TestOptions;
use crate::{
    git::Repository,
    model::{RepoPath, test_filter::TestFilter},
    report::watch::{Board, Key, Screen, Tests},
    sys::{self, Result},
};

/// How long an idle watch sleeps between looks at the saves and the signals. A key wakes it at once.
const IDLE_TICK: Duration = Duration::from_millis(20);

/// `arguments` are those that follow the word `watch`, and `options` is what they say.
pub fn watch(options: &TestOptions, arguments: Vec<OsString>) -> Result<()> {
    let repository = Repository::open(options.context.workspace.as_deref())?;
    let runner = Runner::new(arguments)?;
    let (sender, keys) = mpsc::channel();
    let mut watch = Watch {
        saves: Saves::follow(repository)?,
        screen: Screen::open(sender.clone())?,
        board: Board::default(),
        keys,
        filter: None,
        due: Some(Tests::Usual),
        changed_data: None,
        has_quit: false,
    };
    while !watch.is_over() {
        match watch.due.take() {
            Some(tests) => watch.run(&runner, tests)?,
            None => watch.idle()?,
        }
    }
    watch.screen.close(&watch.board);
    if sys::interrupted() { Err(sys::Error::Interrupted) } else { Ok(()) }
}

struct Watch {
    saves: Saves,
    screen: Screen,
    board: Board,
    keys: Receiver<Key>,
    /// The one that was typed here. It narrows that of the command line.
    filter: Option<TestFilter>,
    /// The run to start next. While it is set, the one under way is outdated.
    due: Option<Tests>,
    /// A file, other than code, that has changed during the run under way.
    changed_data: Option<RepoPath>,
    has_quit: bool,
}

impl Watch {
    fn is_over(&self) -> bool {
        self.has_quit || sys::interrupted()
    }

    fn idle(&mut self) -> Result<()> {
        if let Ok(key) = self.keys.recv_timeout(IDLE_TICK) {
            self.press(key);
        }
        if self.saves.poll().is_some() {
            self.saves.forget_echoes();
            self.due = Some(Tests::Usual);
        }
        self.screen.draw(&self.board)
    }

    fn run(&mut self, runner: &Runner, tests: Tests) -> Result<()> {
        self.board.start(tests);
        self.changed_data = None;
        let ending = runner.run(&Order { tests, filter: self.filter.clone() }, |news| {
            for piece in news {
                self.board.hear(piece);
            }
            while let Ok(key) = self.keys.try_recv() {
                self.press(key);
            }
            let change = self.saves.poll();
            self.note(change);
            self.screen.draw(&self.board)?;
            Ok(self.due.is_some() || self.is_over())
        })?;
        let Some(ending) = ending else {
            self.saves.forget_echoes();
            self.board.cancel();
            return Ok(());
        };

        self.board.end(ending.error);
        let change = self.saves.catch_up();
        self.note(change);
        match self.changed_data.take() {
            Some(file) if self.saves.is_echo() => self.board.warn(format!(
                "{file} changed during this run too, which may be out of date; if tests write it, have git ignore it"
            )),
            Some(_) => self.due = self.due.or(Some(Tests::Usual)),
            None if tests != Tests::Rechecked => self.saves.forget_echoes(),
            None => {}
        }
        if self.due.is_none() && self.board.has_doubtful_failures() {
            self.due = Some(Tests::Rechecked);
        } else {
            self.screen.log(&self.board);
        }
        Ok(())
    }

    /// Of a change during a run.
    fn note(&mut self, change: Option<Change>) {
        match change {
            Some(Change::Code) => self.due = Some(Tests::Usual),
            // The tests themselves may have written it, and would then never come to an end.
            Some(Change::Data(file)) => self.changed_data = Some(file),
            None => {}
        }
    }

    fn press(&mut self, key: Key) {
        if self.board.typed_filter.is_some() && key != Key::Interrupt {
            return self.type_filter(key);
        }
        match key {
            Key::Enter => self.due = Some(Tests::Usual),
            Key::Character('a') => self.due = Some(Tests::All),
            Key::Character('f') => self.due = Some(Tests::Failed),
            Key::Character('/') => self.board.typed_filter = Some(String::new()),
            Key::Character('q') | Key::Interrupt => self.has_quit = true,
            _ => {}
        }
    }

    fn type_filter(&mut self, key: Key) {
        let Some(mut typed) = self.board.typed_filter.take() else { return };
        self.board.filter_fault = None;
        match key {
            Key::Escape | Key::Interrupt => return,
            Key::Character(character) => typed.push(character),
            Key::Backspace => _ = typed.pop(),
            Key::Enter if typed.trim().is_empty() => return self.set_filter(None),
            Key::Enter => match typed.parse() {
                Ok(filter) => return self.set_filter(Some(filter)),
                Err(fault) => self.board.filter_fault = Some(fault.to_string()),
            },
        }
        self.board.typed_filter = Some(typed);
    }

    fn set_filter(&mut self, filter: Option<TestFilter>) {
        self.board.set_filter(filter.as_ref().map(TestFilter::to_string));
        self.filter = filter;
        self.due = Some(Tests::Usual);
    }
}
