//! The terminal of a watch. Without one, each run's result is printed when it ends, and there are no keys.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::Sender,
    thread,
};

use crossterm::{
    cursor::{Hide, MoveTo, Show},
    event::{self, KeyCode, KeyEvent, KeyModifiers},
    queue,
    terminal::{self, Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen},
};

use super::board::{Board, Line};
use crate::{
    report::console::{Styled, print_exactly},
    sys::{IoContext, Result},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Character(char),
    Enter,
    Backspace,
    Escape,
    /// Ctrl-C or Ctrl-D.
    Interrupt,
}

/// Gives the terminal back when dropped.
pub struct Screen {
    is_live: bool,
    /// The width and the lines of the last frame.
    drawn: (u16, Vec<Line>),
}

impl Screen {
    pub fn open(keys: Sender<Key>) -> Result<Self> {
        let screen = Self { is_live: io::stdin().is_terminal() && io::stdout().is_terminal(), drawn: (0, Vec::new()) };
        if screen.is_live {
            terminal::enable_raw_mode().doing("set up", "the terminal")?;
            control(|codes| queue!(codes, EnterAlternateScreen, DisableLineWrap, Hide))?;
            thread::spawn(move || read_keys(&keys));
        }
        Ok(screen)
    }

    /// Does nothing if the frame would be the same as the last.
    pub fn draw(&mut self, board: &Board) -> Result<()> {
        if !self.is_live {
            return Ok(());
        }
        let (width, height) = terminal::size().doing("measure", "the terminal")?;
        let mut lines = board.status(usize::from(height).saturating_sub(2));
        lines.extend([Line::new(), board.footer()]);
        if (width, &lines) == (self.drawn.0, &self.drawn.1) {
            return Ok(());
        }
        for (line, row) in lines.iter().zip(0..height) {
            control(|codes| queue!(codes, MoveTo(0, row), Clear(ClearType::CurrentLine)))?;
            styled(line, width.into()).print();
        }
        self.drawn = (width, lines);
        control(|codes| queue!(codes, Clear(ClearType::FromCursorDown)))
    }

    /// Prints the result of a run, where there is no terminal to draw it on.
    pub fn log(&self, board: &Board) {
        if !self.is_live {
            print(board);
        }
    }

    /// Leaves the last status in the terminal's history.
    pub fn close(self, board: &Board) {
        let was_live = self.is_live;
        drop(self);
        if was_live {
            print(board);
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if self.is_live {
            // A terminal that has been closed needs nothing back.
            let _ = control(|codes| queue!(codes, Show, EnableLineWrap, LeaveAlternateScreen));
            let _ = terminal::disable_raw_mode();
        }
    }
}

fn control(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<()> {
    let mut codes = Vec::new();
    write(&mut codes).doing("write to", "the terminal")?;
    print_exactly(&codes)
}

fn print(board: &Board) {
    for line in board.status(usize::MAX) {
        styled(&line, usize::MAX).plain("\n").print();
    }
}

fn styled(line: &Line, width: usize) -> Styled {
    let mut text = Styled::default();
    let mut room = width;
    for (style, piece) in line {
        let shown = String::from_iter(piece.chars().take(room));
        room -= shown.chars().count();
        text.styled(*style, shown);
    }
    text
}

fn read_keys(keys: &Sender<Key>) {
    while let Ok(event) = event::read() {
        if let Some(key) = event.as_key_press_event().and_then(key_of)
            && keys.send(key).is_err()
        {
            return;
        }
    }
}

fn key_of(event: KeyEvent) -> Option<Key> {
    let is_control = event.modifiers == KeyModifiers::CONTROL;
    Some(match event.code {
        KeyCode::Char('c' | 'd') if is_control => Key::Interrupt,
        KeyCode::Char('h') if is_control => Key::Backspace,
        KeyCode::Char(character) if !is_control => Key::Character(character),
        KeyCode::Enter => Key::Enter,
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Esc => Key::Escape,
        _ => return None,
    })
}
