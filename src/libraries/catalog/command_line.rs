//! System.CommandLine and Spectre.Console.Cli: a command line reaches the commands that it spells.

use rustc_hash::FxHashSet;

use super::Known;
use crate::{
    formats::CodeReason,
    graph::{
        Edges, Fact, LibraryAspect, MemberId, Name, Node, Program, Typed, UseSite, names,
        unit::{ArgumentForm, Call, MemberKind, Router, Use},
    },
    libraries::{
        Code, CoreRules, Role, Step,
        rules::Rules,
        table::{Library, Row, has_arguments, members, namespaces, texts, types},
    },
};

/// A command line asks for the handler with this index.
const COMMAND: LibraryAspect = Known::CommandLine.id().aspect(0);

pub const LIBRARY: Library = Library {
    rules: Some(|program| Box::new(Commands::find(program))),
    step: |_| Some(Step::Calls("a command")),
    reasons,
    ..Library::of(ROWS)
};

const ROWS: &[Row] = &[
    members(&["Parse", "Invoke", "InvokeAsync", "Run", "RunAsync", "RunAndCatch"])
        .when(has_arguments)
        .cause(&[Fact::ParsesCommand]),
    // System.CommandLine.
    types(&["Command", "RootCommand", "Option", "Argument"]).call_only_overrides(),
    types(&["Command"]).are(Role::Command),
    types(&["*Command*"]).are(Role::MayBeCollection),
    members(&["SetAction", "SetHandler"]).are(Role::SetsCommandHandler),
    members(&["AddAlias"]).are(Role::AddsAlias),
    members(&["Add"]).on(&["Aliases"]).are(Role::AddsAlias),
    members(&["Aliases"]).are(Role::Aliases),
    // Spectre.Console.Cli.
    namespaces(&["Spectre.Console"]).are(Role::Familiar),
    types(&["AsyncCommand"]).call_only_overrides(),
    members(&["AddCommand"]).are(Role::AddsCommandClass),
    members(&["WithAlias"]).are(Role::AddsAlias),
    texts(&["Command", "Branch"]).are(Role::PlainSetUp),
];

/// Words that make a parser describe every command.
const HELP_WORDS: &[&str] = &["--help", "-h", "-?", "/h", "/?", "help", "cli", "--help-dump-opencli"];

/// Receivers whose `Parse`, `Run` or `Invoke` takes no command line.
const NOT_PARSERS: &[Name] = names![
    "Int32",
    "Int64",
    "Double",
    "Decimal",
    "Boolean",
    "Enum",
    "Guid",
    "DateTime",
    "DateTimeOffset",
    "TimeSpan",
    "Version",
    "Task",
    "Action",
    "Func",
    "EventHandler",
    "JsonDocument",
    "JsonNode",
    "XDocument",
    "XElement",
    "JObject",
];

fn reasons(_: &Program, path: &[Node]) -> Vec<CodeReason> {
    let asks_for_command = path.iter().any(|node| matches!(node, Node::Library(COMMAND, _)));
    if asks_for_command { vec![CodeReason::CliContract] } else { Vec::new() }
}

struct Commands<'p> {
    program: &'p Program<'p>,
    /// Each handler with the name of its command, in lower case.
    handlers: Vec<(String, MemberId)>,
    /// Words that may stand for any command, in lower case.
    wildcards: FxHashSet<String>,
    /// The members that pass their own parameters on to a parser.
    forwarders: FxHashSet<Name>,
    has_parser: bool,
}

impl Rules for Commands<'_> {
    fn expand(&self, node: Node, _: &dyn CoreRules, out: &mut Edges) {
        match node {
            Node::Fact(Fact::RunsAnyCommand) => {
                out.direct.extend((0..self.handlers.len()).map(|index| COMMAND.at(index)))
            }
            Node::Library(COMMAND, index) => {
                let (_, handler) = self.handlers[index as usize];
                if let Some(registrar) = self.program.registrar_of(handler) {
                    out.when(registrar.body(), handler.body());
                }
            }
            // Where the parser is called in a way that is not known, any test may run any command.
            Node::Test(_) if !self.has_parser && !self.handlers.is_empty() => out.facts(Fact::RunsAnyCommand),
            _ => {}
        }
    }

    fn code(&self, Code { site, uses, member }: Code, out: &mut Edges) {
        if self.handlers.is_empty() {
            return;
        }
        let Some(form) = self.parser_calls(site, uses).map(|call| call.form).max() else { return };
        // The callers of a test, a constructor or a handler are not found by its name.
        let has_named_callers = member
            .map(|id| self.program[id].decl)
            .is_some_and(|decl| decl.kind == MemberKind::Method && decl.attributes.len == 0);
        if form == ArgumentForm::Computed || form == ArgumentForm::Forwarded && !has_named_callers {
            out.facts(Fact::RunsAnyCommand);
            return;
        }
        let before = out.direct.len();
        let strings = self.program[site.source].unit.texts_in(uses);
        for word in strings.flat_map(|text| text.split([' ', '"'])).map(str::to_lowercase) {
            // `@file` takes more arguments from a file.
            if self.wildcards.contains(&word) || word.starts_with('@') {
                out.facts(Fact::RunsAnyCommand);
            }
            for (index, (command, _)) in self.handlers.iter().enumerate() {
                if *command == word {
                    out.to(COMMAND.at(index));
                }
            }
        }
        let spells_no_command = out.direct.len() == before;
        if spells_no_command && uses.iter().any(|found| parses_on_subcommand(self.program, site, found)) {
            out.facts(Fact::RunsAnyCommand);
        }
    }
}

impl<'p> Commands<'p> {
    fn find(program: &'p Program<'p>) -> Self {
        let mut commands = Self {
            program,
            handlers: program.handlers_of(Router::Cli).map(|(id, name)| (name.to_lowercase(), id)).collect(),
            wildcards: HELP_WORDS.iter().map(|&word| word.to_owned()).collect(),
            forwarders: FxHashSet::default(),
            has_parser: false,
        };
        if commands.handlers.is_empty() {
            return commands;
        }
        for source in &program.sources {
            for found in &source.unit.uses {
                if let Use::CommandAlias(alias) = *found {
                    commands.wildcards.insert(source.unit.text(alias).to_lowercase());
                }
            }
        }
        while commands.add_forwarders() {}
        commands
    }

    /// Returns whether it found a new one, whose callers may be forwarders in turn.
    fn add_forwarders(&mut self) -> bool {
        let before = self.forwarders.len();
        for member in &self.program.members {
            let calls = self.parser_calls(member.site(), member.unit.code(member.decl.code));
            let forms: Vec<ArgumentForm> = calls.map(|call| call.form).collect();
            self.has_parser |= !forms.is_empty();
            if forms.contains(&ArgumentForm::Forwarded) {
                self.forwarders.insert(member.decl.name);
            }
        }
        self.forwarders.len() > before
    }

    fn parser_calls(&self, site: UseSite, uses: &[Use]) -> impl Iterator<Item = &'p Call> {
        uses.iter().filter_map(move |found| {
            let (name, call) = found.call()?;
            let call = self.program[site.source].unit.call(call);
            let parses = self.forwarders.contains(&name)
                || call.facts.contains(Fact::ParsesCommand) && self.may_be_on_parser(site, found);
            parses.then_some(call)
        })
    }

    fn may_be_on_parser(&self, site: UseSite, call: &Use) -> bool {
        let Use::Member { of, .. } = *call else { return true };
        let Some(receivers) = self.program.infer(site, of) else { return true };
        receivers.iter().any(|typed| !NOT_PARSERS.contains(&typed.name))
    }
}

/// Whether the use calls the parser of one command directly. The arguments then do not spell that command.
fn parses_on_subcommand(program: &Program, site: UseSite, found: &Use) -> bool {
    let Use::Member { of, call, .. } = *found else { return false };
    let is_command = |typed: &Typed| match typed.ty {
        Some(ty) => program.outside_supers(ty).any(|(base, ..)| Role::Command.fits(base)),
        None => Role::Command.fits_name(typed.name),
    };
    program[site.source].unit.call(call).facts.contains(Fact::ParsesCommand)
        && program.infer(site, of).iter().flatten().any(is_command)
}
