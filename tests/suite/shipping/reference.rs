//! Keeps the reference pages true: docs/commands.md is generated, and docs/formats.md must name every label.

use std::{collections::BTreeSet, env, fs};

use clap::{Arg, Command, builder::StyledStr};
use etp::cli::help;
use walkdir::WalkDir;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test suite reference";

#[test]
fn the_reference_is_current() {
    let page = page();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "docs/commands.md is stale; run `{REGENERATE}`");
}

#[test]
fn the_formats_page_has_the_labels_of_the_code() {
    let labels = |text: &str, quote: char| -> BTreeSet<String> {
        let is_version = |end: &str| end.parse::<u32>().is_ok();
        let is_label = |word: &&str| word.starts_with("etp.") && word.rsplit(".v").next().is_some_and(is_version);
        text.split(quote).filter(is_label).map(str::to_owned).collect()
    };
    let files = WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).into_iter().map(Result::unwrap);
    let code = String::from_iter(files.filter_map(|file| fs::read_to_string(file.path()).ok()));
    let declarations = String::from_iter(code.lines().filter(|line| line.contains(" = \"etp.")));
    let (declared, listed) = (labels(&declarations, '"'), labels(include_str!("../../../docs/formats.md"), '`'));
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&listed)), Vec::<&String>::new());
}

fn page() -> String {
    let mut root = help::command();
    root.build();
    let members = |names: &'static [&str]| names.iter().filter_map(|name| root.find_subcommand(name));
    let mut page = format!(
        "# Commands\n\n<!-- Generated. To write it again: {REGENERATE} -->\n\n\
         `etp COMMAND --help` prints the same. [Formats](formats.md) has the files and the exit codes.\n\
         Every command takes `-v` or `--verbose`, which [shows what etp is doing](settings.md#logs).\n\n\
         | Group | Commands |\n| --- | --- |\n"
    );
    for (title, names) in help::GROUPS {
        let links = members(names).map(|command| format!("[`{0}`](#etp-{0})", command.get_name()));
        page += &format!("| {title} | {} |\n", Vec::from_iter(links).join(", "));
    }
    let commands = help::GROUPS.iter().flat_map(|(_, names)| members(names));
    page + &String::from_iter(commands.map(|command| section(command, "etp")))
}

fn section(command: &Command, parent: &str) -> String {
    let path = format!("{parent} {}", command.get_name());
    let level = if parent == "etp" { "##" } else { "###" };
    let mut text = format!("\n{level} {path}\n\n{}.\n", prose(command.get_long_about().or(command.get_about())));
    if command.has_subcommands() {
        let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help");
        return text + &String::from_iter(shown.map(|inner| section(inner, &path)));
    }
    let examples = Vec::from_iter(help::examples(&path).map(|(comment, line)| format!("{comment}\n{line}\n")));
    if !examples.is_empty() {
        text += &format!("\n```sh\n{}```\n", examples.concat());
    }
    let rows = command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help")
        .map(row);
    match String::from_iter(rows) {
        rows if rows.is_empty() => text,
        rows => text + "\n| Argument | Meaning |\n| --- | --- |\n" + &rows,
    }
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = prose(arg.get_long_help().or(arg.get_help()));
    let values = Vec::from_iter(arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())));
    let takes_values = arg.get_action().takes_values();
    if takes_values && !values.is_empty() {
        meaning += &format!(". One of {}", values.join(", "));
    }
    if let Some(default) = arg.get_default_values().first().filter(|_| takes_values) {
        meaning += &format!(" [default: `{}`]", default.display());
    }
    if let Some(variable) = arg.get_env() {
        meaning += &format!(" [or `{}`]", variable.display());
    }
    format!("| {short}`{arg}`{} | {meaning} |\n", if arg.is_required_set() { ", required" } else { "" })
}

/// On one line, with Markdown's marks escaped outside code.
fn prose(text: Option<&StyledStr>) -> String {
    let text = text.map(StyledStr::to_string).unwrap_or_default().replace("\n\n", " ");
    let escaped = text.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace('*', "\\*").replace('<', "\\<"),
        _ => part.to_owned(),
    });
    Vec::from_iter(escaped).join("`").replace('|', "\\|")
}
