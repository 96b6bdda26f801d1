//! Describes the columns of a table and picks the rows that stand out.

use std::collections::BTreeSet;

use transformer_lines::{clip, groups, is_trouble, outliers, shape, sorted_by};

/// Columns past this many are left out.
pub const MAX_COLUMNS: usize = 80;
/// A column with at most this many values is described by counting each.
const CATEGORIES: usize = 16;
/// Columns whose values tell the rows apart for a reader.
const NAMES: &[&str] = &["name", "title", "key", "message", "msg"];

/// The labels of a row of totals.
const TOTALS: &[&str] = &["total", "totals", "sum"];

/// Named columns of text. A row may be shorter than the header.
#[derive(Default)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The name of each cell past [`MAX_COLUMNS`].
    pub left_out: Vec<String>,
}

impl Table {
    /// The text of one cell; empty when it is missing.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.rows[row].get(column).map_or("", String::as_str)
    }

    /// The rows of each value of a column.
    fn values(&self, column: usize) -> Vec<Vec<usize>> {
        groups((0..self.rows.len()).map(|row| (self.cell(row, column), row)))
    }

    fn number(&self, row: usize, column: usize) -> Option<f64> {
        self.cell(row, column).trim().parse().ok().filter(|value: &f64| value.is_finite())
    }

    /// The first and the last row, if they hold totals: each is named so, or is the sum of the rows between.
    pub fn totals(&self) -> Vec<usize> {
        let count = self.rows.len();
        let is_named = |row: usize| {
            let label = self.rows[row].iter().find(|cell| !cell.is_empty()).map(|cell| cell.to_lowercase());
            let is_total = |word: &str| TOTALS.contains(&word);
            label.is_some_and(|label| label.split([' ', ':']).take(2).any(is_total))
        };
        let is_sum = |row: usize, column: usize| {
            let Some(total) = self.number(row, column).filter(|total| *total != 0.0) else { return false };
            let others =
                (0..count).filter(|&other| other != row).filter_map(|other| self.number(other, column));
            let (sum, terms) =
                others.fold((0.0, 0), |(sum, terms), value| (sum + value, terms + usize::from(value != 0.0)));
            terms >= 10 && (sum - total).abs() <= total.abs() / 10_000.0
        };
        let is_total =
            |&row: &usize| is_named(row) || (0..self.columns.len()).any(|column| is_sum(row, column));
        if count < 3 { Vec::new() } else { [0, count - 1].into_iter().filter(is_total).collect() }
    }

    /// A line that names the columns that were left out, if any were.
    pub fn describe_left_out(&self, room: usize) -> Option<String> {
        let alike = groups(self.left_out.iter().map(String::as_str).zip(0..));
        let names: Vec<&str> =
            alike.iter().map(|places: &Vec<usize>| self.left_out[places[0]].as_str()).collect();
        (!names.is_empty()).then(|| format!("{} more columns: {}", names.len(), clip(&names.join(" "), room)))
    }

    /// The column's numbers with their rows, if nearly all its filled cells are numbers.
    fn numbers(&self, column: usize) -> Option<Vec<(f64, usize)>> {
        let (mut numbers, mut others) = (Vec::new(), 0);
        for row in (0..self.rows.len()).filter(|&row| !self.cell(row, column).is_empty()) {
            match self.number(row, column) {
                Some(value) => numbers.push((value, row)),
                _ if others * 10 > self.rows.len() => return None,
                _ => others += 1,
            }
        }
        (!numbers.is_empty() && numbers.len() >= others * 9).then_some(numbers)
    }

    /// Whether every row has the same value in the column.
    pub fn is_constant(&self, column: usize) -> bool {
        (1..self.rows.len()).all(|row| self.cell(row, column) == self.cell(0, column))
    }

    /// One line that describes a column. `room` is the most bytes for a list of names.
    pub fn describe(&self, column: usize, room: usize) -> String {
        let name = &self.columns[column];
        let values = sorted_by(&self.values(column), |rows| -(rows.len() as f64));
        let text = |rows: &Vec<usize>| match (self.cell(rows[0], column), rows.len()) {
            ("", count) => format!("(empty) ×{count}"),
            (value, 1) => clip(value, 120),
            (value, count) => format!("{} ×{count}", clip(value, 120)),
        };
        if values.len() > 5
            && let Some(numbers) = self.numbers(column)
        {
            let numbers = sorted_by(&numbers, |number| number.0);
            let at = |place: usize| self.cell(numbers[place].1, column);
            let (low, high, median) = (at(0), at(numbers.len() - 1), at(numbers.len() / 2));
            let is_other = |rows: &&Vec<usize>| self.number(rows[0], column).is_none();
            let others: Vec<String> = values.iter().filter(is_other).map(text).collect();
            let also =
                if others.is_empty() { String::new() } else { format!("; also {}", others.join(", ")) };
            return format!("{name}: {low} to {high}, median {median}{}", clip(&also, room));
        }
        let names = NAMES.contains(&name.as_str()) || name.ends_with(".name");
        // A field that few rows have often flags something, so its values are listed too.
        let is_sparse =
            self.cell(values[0][0], column).is_empty() && values[0].len() * 10 >= self.rows.len() * 9;
        let room = if names || is_sparse || values.len() <= CATEGORIES { room } else { 40 };
        let mut list = String::new();
        for (place, rows) in values.iter().enumerate() {
            if list.len() > room {
                return format!("{name}: {list}, and {} more values", values.len() - place);
            }
            list.extend([if place == 0 { "" } else { ", " }, text(rows).as_str()]);
        }
        format!("{name}: {list}")
    }

    /// The rows that report a fault where most do not: one of each form first, `limit` at most.
    pub fn faults(&self, limit: usize) -> Vec<usize> {
        let mut faulty = BTreeSet::new();
        for (column, name) in self.columns.iter().enumerate() {
            let name = name.to_lowercase();
            let (of_errors, of_status) = (name.contains("error"), name.contains("status"));
            let is_fault = |cell: &str| {
                is_trouble(cell)
                    || (of_errors && !["", "0", "false", "[]", "{}"].contains(&cell))
                    || (of_status && cell.parse::<u16>().is_ok_and(|code| (400..600).contains(&code)))
            };
            let rows: Vec<usize> =
                (0..self.rows.len()).filter(|&row| is_fault(self.cell(row, column))).collect();
            if rows.len() * 2 <= self.rows.len() {
                faulty.extend(rows);
            }
        }
        let forms = groups(faulty.into_iter().map(|row| (shape(&self.rows[row].join(" ")), row)));
        let turns =
            (0..10_usize).flat_map(|turn| forms.iter().filter_map(move |rows| rows.get(turn).copied()));
        turns.take(limit).collect()
    }

    /// The ends of the table, its `faults`, its outliers and the rows with a rare value.
    pub fn notable(&self, faults: &[usize], limit: usize) -> BTreeSet<usize> {
        let count = self.rows.len();
        let mut odd = Vec::new();
        for column in 0..self.columns.len() {
            let numbers = self.numbers(column);
            let mut values = self.values(column);
            if values.len() > if numbers.is_some() { 5 } else { CATEGORIES } {
                values = groups((0..count).map(|row| (shape(self.cell(row, column)), row)));
            }
            if values.len() <= CATEGORIES {
                let rare = values.iter().filter(|rows| rows.len() <= (count / 50).max(1));
                odd.extend(rare.flat_map(|rows| rows.iter().take(3)).map(|&row| (1, row)));
                if values.len() <= 5 {
                    odd.extend(values.iter().map(|rows| (2, rows[0])));
                }
            }
            odd.extend(numbers.into_iter().flat_map(outliers).map(|row| (0, row)));
        }
        let odd = sorted_by(&odd, |&(kind, row)| (kind * count + row) as f64);
        let mut rows: BTreeSet<usize> = faults.iter().copied().collect();
        let most = rows.len() + limit;
        for (_, row) in odd {
            if rows.len() < most {
                rows.insert(row);
            }
        }
        rows.extend([0, count.saturating_sub(1)].into_iter().filter(|&row| row < count));
        rows
    }
}
