//! The last line of a terminal, which is kept up to date while other lines are printed above it.

use std::io;

use configurator_util::console::print;

use super::style::{Cell, Screen};

const DEFAULT_TERMINAL_WIDTH: usize = 80;
const ERASE_LINE: &str = "\r\x1b[K";

/// It is erased when dropped, and never shown in a pipe.
pub struct StatusLine {
    screen: Screen,
    /// As it stands on the terminal.
    shown: String,
}

impl StatusLine {
    pub fn new() -> Self {
        Self {
            screen: Screen::of_stdout(),
            shown: String::new(),
        }
    }

    /// Prints `new_lines`, and shows `status` below them.
    pub fn print(&mut self, new_lines: &str, status: &str) -> io::Result<()> {
        let status = match self.screen {
            Screen::Pipe => String::new(),
            // A line that wrapped could not be erased.
            _ => Cell::new(status)
                .truncated(terminal_width() - 1)
                .into_text(),
        };
        if new_lines.is_empty() && status == self.shown {
            return Ok(());
        }
        let erase = self.erase();
        self.shown = status;
        print(&format!("{erase}{new_lines}{}", self.shown))
    }

    fn erase(&self) -> &'static str {
        if self.shown.is_empty() {
            ""
        } else {
            ERASE_LINE
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        // If this fails, whatever is printed next meets the same error and reports it.
        let _ = print(self.erase());
    }
}

fn terminal_width() -> usize {
    match terminal_size::terminal_size_of(io::stdout()) {
        Some((terminal_size::Width(columns), _)) => columns.into(),
        None => DEFAULT_TERMINAL_WIDTH,
    }
}
