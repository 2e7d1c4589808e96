//! How long each case took before: from a CSV file of CI runs, or from an earlier report.

use std::collections::BTreeMap;

use camino::Utf8Path;

use crate::{
    formats::{
        ci_evaluation::{CiEvaluation, Times},
        workflow_receipt::RunStatus,
    },
    sys::{self, Error, Result},
};

const CASE_ID: &str = "caseId";
const TIMES: [&str; 3] = ["buildMilliseconds", "testMilliseconds", "totalMilliseconds"];

#[derive(Debug, Default, PartialEq)]
pub struct Baseline(BTreeMap<String, Times>);

impl Baseline {
    pub fn of_report(file: &Utf8Path) -> Result<Self> {
        let report: CiEvaluation = sys::read_document(file)?;
        let green = report.records.into_iter().filter(|record| record.status == RunStatus::Succeeded);
        Ok(Self(green.map(|record| (record.case_id, record.times)).collect()))
    }

    pub fn of_csv(file: &Utf8Path) -> Result<Self> {
        let parsed = parse(&sys::decode_text(&sys::read_settings_bytes(file)?));
        parsed.map_err(|problem| Error::file(file, format!("{problem}; correct the file and try again")))
    }

    pub(super) fn times(&self, case: &str) -> Times {
        self.0.get(case).copied().unwrap_or_default()
    }
}

fn parse(text: &str) -> Result<Baseline, String> {
    let found = [b',', b';', b'\t'].into_iter().find_map(|delimiter| {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let mut rows = builder.from_reader(text.as_bytes()).into_records().flatten();
        let (id, header) = rows.find_map(|row| Some((column(&row, CASE_ID)?, row)))?;
        Some((id, TIMES.map(|name| column(&header, name)), rows))
    });
    let (id, columns, rows) = (found.filter(|(_, columns, _)| columns.iter().any(Option::is_some)))
        .ok_or_else(|| format!("no row names the column {CASE_ID} and one of {}", TIMES.join(", ")))?;
    let mut baseline = Baseline::default();
    for row in rows {
        let Some(case) = row.get(id).filter(|case| !case.is_empty()) else { continue };
        let [build, test, total] = columns.map(|column| {
            let cell = column.and_then(|column| row.get(column)).filter(|cell| !cell.is_empty());
            let fault = |cell| format!("`{cell}`, in the row of `{case}`, is not plain digits of milliseconds");
            cell.map(|cell| cell.strip_suffix(".0").unwrap_or(cell).parse().map_err(|_| fault(cell))).transpose()
        });
        let times = Times { build_milliseconds: build?, test_milliseconds: test?, total_milliseconds: total? };
        if baseline.0.insert(case.to_owned(), times).is_some() {
            return Err(format!("`{case}` has two rows"));
        }
    }
    Ok(baseline)
}

/// Finds a column by its name, in any letter case and with spaces, dashes or underscores between the words.
fn column(header: &csv::StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|cell| cell.replace([' ', '_', '-'], "").eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheets_file_reads_as_a_clean_one() {
        let clean = parse("caseId,testMilliseconds,totalMilliseconds\na,1200,\n").unwrap();
        assert_eq!(clean.times("a"), Times { test_milliseconds: Some(1200), ..Times::default() });
        assert_eq!(parse("CI runs;;\r\n\r\nNote;Test milliseconds;CASE_ID\r\n\"x;y\"; 1200.0 ;a\r\n;;\r\n"), Ok(clean));
        assert!(parse("caseId;testMilliseconds\na;1.200\n").unwrap_err().contains("`1.200`"));
    }
}
