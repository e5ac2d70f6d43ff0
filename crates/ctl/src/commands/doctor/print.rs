//! The findings as text: a line for each, and its command below it.

use anstyle::{AnsiColor, Style};

use super::finding::{Finding, Level, Remedy};
use crate::output::style::{Cell, Screen};

const LEVEL_WIDTH: usize = 9;
const CHECK_WIDTH: usize = 12;

pub fn render(findings: &[Finding], screen: Screen) -> String {
    let mut text = String::new();
    for finding in findings {
        let style = style_of(finding.level, screen);
        let level = format!("{:?}", finding.level).to_lowercase();
        let check = format!("{:?}", finding.check).to_lowercase();
        let message = Cell::new(&finding.message).render(screen, 0);
        text += &format!("{style}{level:LEVEL_WIDTH$}{style:#}{check:CHECK_WIDTH$}{message}\n");

        let (label, command) = match &finding.remedy {
            Some(Remedy::Fix(command)) => ("  fix:", command),
            Some(Remedy::See(command)) => ("  see:", command),
            None => continue,
        };
        let command = Cell::new(command).render(screen, 0);
        text += &format!("{label:LEVEL_WIDTH$}{command}\n");
    }
    text
}

fn style_of(level: Level, screen: Screen) -> Style {
    if screen != Screen::ColourTerminal {
        return Style::new();
    }
    match level {
        Level::Ok => AnsiColor::Green.on_default(),
        Level::Unknown => Style::new(),
        Level::Warning => AnsiColor::Yellow.on_default(),
        Level::Problem => AnsiColor::Red.on_default(),
    }
}
