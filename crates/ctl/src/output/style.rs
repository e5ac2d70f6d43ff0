//! One line of text with a colour, and whether stdout can show that colour.

use std::{
    env,
    io::{self, IsTerminal},
};

use anstyle::{AnsiColor, Style};

use super::escape::escape_for_terminal;

/// What stdout is connected to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Screen {
    Pipe,
    Terminal,
    ColourTerminal,
}

impl Screen {
    pub fn of_stdout() -> Self {
        let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
        let no_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        // A Windows console takes escape codes only once it is asked to.
        let refuses_escapes = anstyle_query::windows::enable_ansi_colors() == Some(false);
        if !io::stdout().is_terminal() || is_dumb || refuses_escapes {
            Self::Pipe
        } else if no_colour {
            Self::Terminal
        } else {
            Self::ColourTerminal
        }
    }
}

/// Text on one line, safe to print.
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        let text = escape_for_terminal(text.to_string().trim_end());
        Self {
            text: text.replace('\n', " | "),
            style: Style::new(),
        }
    }

    /// The name of a state, in its colour.
    pub fn state(state: impl ToString) -> Self {
        let text = state.to_string();
        let colour = match text.as_str() {
            "Applied" | "Attached" | "Undone" | "Complete" => AnsiColor::Green,
            "Failed" | "Rejected" | "Held" | "RolledBack" => AnsiColor::Red,
            _ => AnsiColor::Yellow,
        };
        Self {
            text,
            style: colour.on_default(),
        }
    }

    pub fn truncated(mut self, max_width: usize) -> Self {
        const ELLIPSIS: &str = "...";
        if self.width() > max_width {
            let kept = max_width.saturating_sub(ELLIPSIS.len());
            self.text = self.text.chars().take(kept).collect();
            self.text.push_str(ELLIPSIS);
        }
        self
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn width(&self) -> usize {
        self.text.chars().count()
    }

    /// The text, padded to `min_width`.
    pub fn render(&self, screen: Screen, min_width: usize) -> String {
        let style = match screen {
            Screen::ColourTerminal => self.style,
            Screen::Terminal | Screen::Pipe => Style::new(),
        };
        let padding = " ".repeat(min_width.saturating_sub(self.width()));
        format!("{style}{}{style:#}{padding}", self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_cell_reaches_the_terminal_as_a_command() {
        let cell = Cell::new("a\x1b[2J\u{9b}b\rc\u{202e}\nd\n");
        assert_eq!(cell.text, r"a\u{1b}[2J\u{9b}b\rc\u{202e} | d");
    }
}
