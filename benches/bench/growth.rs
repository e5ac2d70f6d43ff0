//! How a cost grows from a usual size to ten times that, in this build and in the last release.

use std::fmt;

use crate::{
    figures::{mib, print_heading},
    support::Build,
};

/// The target for a cost that may grow as fast as its input.
pub const LINEAR: f64 = 12.0;

pub struct Row {
    /// What `make bench B=` calls it.
    pub name: &'static str,
    pub case: &'static str,
    /// A usual size, and ten times that.
    pub sizes: [usize; 2],
    /// Smaller sizes where the last release would take too long, or none where it lacks the feature.
    pub released_sizes: Option<&'static [usize]>,
    /// How many times the cost at the usual size the other may be.
    pub target: f64,
    /// Measures one program at one size.
    pub measure: fn(Build, usize) -> Figure,
}

impl Row {
    pub const fn released_at(self, sizes: &'static [usize]) -> Self {
        Self {
            released_sizes: Some(sizes),
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub struct Figure {
    amount: f64,
    unit: &'static str,
    peak_kib: Option<u64>,
}

impl Figure {
    pub fn millis(millis: f64) -> Self {
        Self::new(millis, "ms")
    }

    pub fn bytes(bytes: f64) -> Self {
        Self::new(bytes / 1000.0, "kB")
    }

    fn new(amount: f64, unit: &'static str) -> Self {
        Self {
            amount,
            unit,
            peak_kib: None,
        }
    }

    /// With the most memory that the program had resident.
    pub fn with_peak(self, kib: u64) -> Self {
        Self {
            peak_kib: Some(kib),
            ..self
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.amount < 10.0 { 2 } else { 0 };
        write!(f, "{:.decimals$} {}", self.amount, self.unit)?;
        if let Some(kib) = self.peak_kib {
            write!(f, " ({})", mib(kib))?;
        }
        Ok(())
    }
}

/// The programs to measure, this build first. `--alone` leaves the last release out.
pub fn builds() -> &'static [Build] {
    if std::env::args().any(|word| word == "--alone") {
        &[Build::This]
    } else {
        &Build::BOTH
    }
}

pub fn print_table(rows: &[&Row]) {
    print_heading(&[
        "row",
        "case",
        "this build",
        "ratio",
        "target",
        "the last release",
        "ratio",
    ]);
    for row in rows {
        let Row {
            name, case, target, ..
        } = row;
        let ours = Growth::measure(row, Build::This, row.sizes);
        let ratio = ours.ratio();
        let verdict = if ratio <= *target { "met" } else { "MISSED" };
        let released = match released_growth(row) {
            Some(growth) => format!("{growth} | {:.1}", growth.ratio()),
            None => "|".to_owned(),
        };
        println!("| {name} | {case} | {ours} | {ratio:.1} | {target}, {verdict} | {released} |");
    }
}

fn released_growth(row: &Row) -> Option<Growth> {
    let sizes = row.released_sizes.unwrap_or(&row.sizes).try_into().ok()?;
    let is_wanted = builds().contains(&Build::Released);
    is_wanted.then(|| Growth::measure(row, Build::Released, sizes))
}

struct Growth {
    sizes: [usize; 2],
    figures: [Figure; 2],
}

impl Growth {
    fn measure(row: &Row, build: Build, sizes: [usize; 2]) -> Self {
        let figures = sizes.map(|size| (row.measure)(build, size));
        Self { sizes, figures }
    }

    fn ratio(&self) -> f64 {
        let [usual, large] = self.figures;
        large.amount / usual.amount
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [usual_size, large_size] = self.sizes;
        let [usual, large] = self.figures;
        write!(f, "{usual_size}: {usual}; {large_size}: {large}")
    }
}
