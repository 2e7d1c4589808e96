//! What a CI system shows beside the log: annotations on lines, a summary, and the marks that fold parts of the log.
//!
//! These are the only commands that etp gives to a CI agent. Users' text goes into them escaped.

use std::{env, fs::File, io::Write};

use camino::Utf8Path;
use jiff::Timestamp;

use super::console;
use crate::{
    model::RepoPath,
    sys::{CiSystem, IoContext, Result, inert},
};

/// GitHub shows no more errors of one step.
const MOST_ANNOTATIONS: usize = 10;
const LONGEST_TEXT: usize = 1000;
const FOLD_TITLE: &str = "etp: details for scripts";

pub struct Annotation {
    pub title: String,
    pub message: String,
    /// A file, from the top of the repository, and a line.
    pub place: Option<(RepoPath, u32)>,
}

/// GitLab has no annotations, and shows a JUnit report in their place.
pub fn annotate(annotations: &[Annotation]) {
    let Some(system) = CiSystem::detect() else { return };
    for annotation in annotations.iter().take(MOST_ANNOTATIONS) {
        command(&annotation_command(system, annotation));
    }
}

/// `file` holds the same Markdown.
pub fn attach_summary(markdown: &str, file: &Utf8Path) -> Result<()> {
    match (CiSystem::detect(), env::var("GITHUB_STEP_SUMMARY")) {
        (Some(CiSystem::GitHub), Ok(page)) if !page.is_empty() => {
            let opened = File::options().create(true).append(true).open(&page);
            opened.and_then(|mut opened| opened.write_all(markdown.as_bytes())).doing("write", page)?;
        }
        (Some(CiSystem::Azure), _) => command(&format!("##vso[task.uploadsummary]{}\n", for_azure(file.as_str()))),
        _ => {}
    }
    Ok(())
}

fn command(line: &str) {
    console::end_fold();
    console::tell_exactly(line.as_bytes());
}

fn annotation_command(system: CiSystem, Annotation { title, message, place }: &Annotation) -> String {
    match system {
        CiSystem::GitHub => {
            let property = |text: &str| for_github(text).replace(':', "%3A").replace(',', "%2C");
            let place = place.as_ref().map(|(file, line)| format!("file={},line={line},", property(file)));
            format!("::error {}title={}::{}\n", place.unwrap_or_default(), property(title), for_github(message))
        }
        CiSystem::Azure => {
            let property = |text: &str| for_azure(text).replace(';', "%3B").replace(']', "%5D");
            let place = place.as_ref().map(|(file, line)| format!("sourcepath={};linenumber={line};", property(file)));
            let text = for_azure(&format!("{title}: {message}"));
            format!("##vso[task.logissue type=error;{}]{text}\n", place.unwrap_or_default())
        }
        CiSystem::GitLab => String::new(),
    }
}

fn for_github(text: &str) -> String {
    on_one_line(text, "%25")
}

fn for_azure(text: &str) -> String {
    on_one_line(text, "%AZP25")
}

/// `percent` is how the agent spells that sign.
fn on_one_line(text: &str, percent: &str) -> String {
    let shortened = String::from_iter(text.chars().take(LONGEST_TEXT));
    inert(&shortened).replace('%', percent).replace('\n', "%0A")
}

pub(super) fn fold_start(system: CiSystem) -> String {
    match system {
        CiSystem::GitHub => format!("::group::{FOLD_TITLE}\n"),
        CiSystem::Azure => format!("##[group]{FOLD_TITLE}\n"),
        CiSystem::GitLab => {
            let now = Timestamp::now().as_second();
            format!("\x1b[0Ksection_start:{now}:etp_details[collapsed=true]\r\x1b[0K{FOLD_TITLE}\n")
        }
    }
}

pub(super) fn fold_end(system: CiSystem) -> String {
    match system {
        CiSystem::GitHub => "::endgroup::\n".to_owned(),
        CiSystem::Azure => "##[endgroup]\n".to_owned(),
        CiSystem::GitLab => format!("\x1b[0Ksection_end:{}:etp_details\r\x1b[0K\n", Timestamp::now().as_second()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tests_text_stays_inside_its_annotation() {
        let annotation = Annotation {
            title: "A.B(x: 1, y)".to_owned(),
            message: "50%\r\n::stop-commands::x ##vso[y]".to_owned(),
            place: Some(("a,b;c].cs".into(), 7)),
        };
        assert_eq!(
            annotation_command(CiSystem::GitHub, &annotation),
            "::error file=a%2Cb;c].cs,line=7,title=A.B(x%3A 1%2C y)::50%25%0A: :stop-commands::x ##vso [y]\n"
        );
        assert_eq!(
            annotation_command(CiSystem::Azure, &annotation),
            "##vso[task.logissue type=error;sourcepath=a,b%3Bc%5D.cs;linenumber=7;]A.B(x: 1, y): 50%AZP25%0A: \
             :stop-commands::x ##vso [y]\n"
        );
    }
}
