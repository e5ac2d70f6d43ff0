//! Columns as kubectl sets them.

use super::style::{Cell, Screen};
use crate::cluster::NamespaceScope;

const COLUMN_GAP: usize = 3;

pub struct Table<const COLUMNS: usize> {
    header: [Cell; COLUMNS],
    rows: Vec<[Cell; COLUMNS]>,
    is_hidden: [bool; COLUMNS],
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(header: [&str; COLUMNS]) -> Self {
        Self {
            header: header.map(Cell::new),
            rows: Vec::new(),
            is_hidden: [false; COLUMNS],
        }
    }

    pub fn push(&mut self, row: [Cell; COLUMNS]) {
        self.rows.push(row);
    }

    pub fn hide(&mut self, column: usize) {
        self.is_hidden[column] = true;
    }

    /// For a table whose first column is the namespace: hides that column if there is only one namespace.
    pub fn in_scope(mut self, scope: &NamespaceScope) -> Self {
        if let NamespaceScope::One(_) = scope {
            self.hide(0);
        }
        self
    }

    /// A table without rows is rendered as nothing, not as a header.
    pub fn render(&self, screen: Screen) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let mut widths = [0; COLUMNS];
        for row in self.lines() {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }

        let mut text = String::new();
        for row in self.lines() {
            let mut line = String::new();
            for column in (0..COLUMNS).filter(|&column| !self.is_hidden[column]) {
                line.push_str(&row[column].render(screen, widths[column] + COLUMN_GAP));
            }
            text.push_str(line.trim_end());
            text.push('\n');
        }
        text
    }

    fn lines(&self) -> impl Iterator<Item = &[Cell; COLUMNS]> {
        std::iter::once(&self.header).chain(&self.rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_does_not_shift_the_columns() {
        let mut table = Table::new(["NAMESPACE", "STATE", "POD"]);
        table.push([Cell::new("shop"), Cell::state("Failed"), Cell::new("é")]);
        let table = table.in_scope(&NamespaceScope::One("shop".into()));

        assert_eq!(table.render(Screen::Pipe), "STATE    POD\nFailed   é\n");
        assert_eq!(table.render(Screen::Terminal), table.render(Screen::Pipe));
        assert_eq!(
            table.render(Screen::ColourTerminal),
            "STATE    POD\n\x1b[31mFailed\x1b[0m   é\n"
        );
    }
}
