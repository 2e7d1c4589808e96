//! What `--help` adds to the declared flags: groups of commands, and examples.

use std::fmt::Write;

use clap::{Command, CommandFactory, builder::StyledStr};

/// The top-level commands, in the order of the help and of the reference: what most people need comes first.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("Every day", &["test", "watch", "plan", "explain", "why"]),
    ("Continuous integration", &["workflow", "store"]),
    ("See what etp saves and misses", &["evaluate", "audit", "report", "benchmark"]),
    ("Select fewer tests", &["doctor", "hotspots", "ownership"]),
    ("Set-up and upkeep", &["completions", "schema", "cache", "local", "server"]),
    (
        "Advanced: single steps, for pipelines that do their own sequencing",
        &[
            "ci",
            "index",
            "prepare",
            "partition",
            "execute-test-partitions",
            "durations",
            "inspect-replay",
            "build-index",
            "build-impact-snapshot",
            "build-impact-delta",
            "build-output-store",
            "build-certification",
            "green-tree",
            "validation-receipt",
            "validation-contract",
            "validation-scope",
        ],
    ),
];

/// Each block is a comment and a command line. It is shown by that command and by those above it.
const EXAMPLES: &str = include_str!("examples.txt");
const TOP_LEVEL_EXAMPLES: usize = 4;

/// The whole tree of commands, as the parser, the completions and the reference see it.
pub fn command() -> Command {
    let command = super::Cli::command().mut_subcommands(|command| with_examples(command, "etp"));
    let header = *command.get_styles().get_header();
    let groups = groups(&command);
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    let mut ending = example_section(&command, examples("etp").take(TOP_LEVEL_EXAMPLES));
    ending.push_str("\n`etp COMMAND --help` shows a command's flags and more examples.");
    command.help_template(template).after_help(ending)
}

/// The examples of a command such as `etp ci`, each as a comment and a command line.
pub fn examples(path: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let blocks = EXAMPLES.split("\n\n").filter_map(|block| block.trim().split_once('\n'));
    blocks.filter(move |(_, line)| line.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')))
}

fn with_examples(command: Command, parent: &str) -> Command {
    let path = format!("{parent} {}", command.get_name());
    let command = command.mut_subcommands(|command| with_examples(command, &path));
    if examples(&path).next().is_none() {
        return command;
    }
    let section = example_section(&command, examples(&path));
    command.after_help(section)
}

fn example_section(command: &Command, examples: impl Iterator<Item = (&'static str, &'static str)>) -> StyledStr {
    let header = command.get_styles().get_header();
    let mut text = StyledStr::new();
    let _ = writeln!(text, "{header}Examples:{header:#}");
    for (comment, line) in examples {
        let _ = writeln!(text, "  {comment}\n  {}", line.replace('\n', "\n  "));
    }
    text
}

/// clap gives all subcommands one heading, so each group is rendered as the help of a command of its own.
fn groups(command: &Command) -> String {
    let render = |&(title, names): &(&'static str, &[&str])| {
        let entry = |(order, member): (usize, &Command)| {
            let about = member.get_about().cloned().unwrap_or_default();
            Command::new(member.get_name().to_owned()).about(about).display_order(order)
        };
        let members = names.iter().filter_map(|name| command.find_subcommand(name)).enumerate().map(entry);
        let group = Command::new("etp").subcommands(members).subcommand_help_heading(title).max_term_width(120);
        let mut group = group.disable_help_flag(true).disable_help_subcommand(true).help_template("{all-args}");
        format!("{}\n", group.render_help().ansi())
    };
    GROUPS.iter().map(render).collect()
}
