//! System.CommandLine and Spectre.Console.Cli: a command line reaches the commands that it spells.

use rustc_hash::FxHashSet;

use crate::graph::{
    Edges, Facts, MemberId, Name, Node, Program, Site, Typed, names,
    unit::{ArgumentForm, Call, MemberKind, Router, Use},
};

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

#[derive(Default)]
pub struct Commands {
    /// Each handler with the name of its command, in lower case.
    handlers: Vec<(String, MemberId)>,
    /// Words that may stand for any command.
    wildcards: FxHashSet<String>,
    /// The members that pass their own parameters on to a parser.
    forwarders: FxHashSet<Name>,
    has_parser: bool,
}

impl Commands {
    pub fn find(program: &Program) -> Self {
        let mut commands = Self::default();
        for (id, member) in program.handlers.iter().map(|&id| (id, program[id])) {
            if let MemberKind::Handler { router: Router::Cli, key, .. } = member.decl.kind {
                commands.handlers.push((member.unit.text(key).to_lowercase(), id));
            }
        }
        if commands.handlers.is_empty() {
            return commands;
        }
        commands
            .wildcards
            .extend(["--help", "-h", "-?", "/h", "/?", "help", "cli", "--help-dump-opencli"].map(str::to_owned));
        for unit in program.sources.iter().map(|source| source.unit) {
            let aliases = unit
                .uses
                .iter()
                .filter_map(|found| if let Use::CommandAlias(alias) = found { Some(unit.text(*alias)) } else { None });
            commands.wildcards.extend(aliases.map(str::to_lowercase));
        }
        while commands.add_forwarders(program) {}
        commands
    }

    fn add_forwarders(&mut self, program: &Program) -> bool {
        let before = self.forwarders.len();
        for member in &program.members {
            let forms: Vec<ArgumentForm> = self
                .parser_calls(program, member.site(), member.unit.code(member.decl.code))
                .map(|call| call.form)
                .collect();
            self.has_parser |= !forms.is_empty();
            if forms.contains(&ArgumentForm::Forwarded) {
                self.forwarders.insert(member.decl.name);
            }
        }
        self.forwarders.len() > before
    }

    fn parser_calls<'u>(&self, program: &Program<'u>, site: Site, uses: &[Use]) -> impl Iterator<Item = &'u Call> {
        uses.iter().filter_map(move |found| {
            let (name, call) = found.call().map(|(name, call)| (name, program[site.source].unit.call(call)))?;
            let may_parse = || match found {
                Use::Member { of, .. } => program
                    .infer(site, *of)
                    .is_none_or(|types| types.iter().any(|typed| !NOT_PARSERS.contains(&typed.name))),
                _ => true,
            };
            (self.forwarders.contains(&name) || call.facts.contains(Facts::PARSES_COMMAND) && may_parse())
                .then_some(call)
        })
    }

    pub fn requests(&self, program: &Program, site: Site, uses: &[Use], member: Option<MemberId>, out: &mut Edges) {
        if self.handlers.is_empty() {
            return;
        }
        let Some(form) = self.parser_calls(program, site, uses).map(|call| call.form).max() else { return };
        // The callers of a test, a constructor or a handler are not found by its name.
        let has_named_callers = member
            .map(|id| program[id].decl)
            .is_some_and(|decl| decl.kind == MemberKind::Method && decl.attributes.len == 0);
        if form == ArgumentForm::Computed || form == ArgumentForm::Forwarded && !has_named_callers {
            return out.facts(Facts::RUNS_ANY_COMMAND);
        }
        let unit = program[site.source].unit;
        let texts =
            uses.iter().filter_map(|found| if let Use::Text(text) = found { Some(unit.text(*text)) } else { None });
        let before = out.direct.len();
        for word in texts.flat_map(|text| text.split([' ', '"'])).map(str::to_lowercase) {
            if self.wildcards.contains(&word) || word.starts_with('@') {
                out.facts(Facts::RUNS_ANY_COMMAND);
            }
            let spelled = self.handlers.iter().enumerate().filter(|(_, (command, _))| *command == word);
            out.direct.extend(spelled.map(|(index, _)| Node::Command(index as u32)));
        }
        if out.direct.len() == before && uses.iter().any(|found| parses_on_subcommand(program, site, found)) {
            out.facts(Facts::RUNS_ANY_COMMAND);
        }
    }

    pub fn expand(&self, program: &Program, node: Node, out: &mut Edges) {
        match node {
            Node::Fact(Facts::RUNS_ANY_COMMAND) => {
                out.direct.extend((0..self.handlers.len() as u32).map(Node::Command))
            }
            Node::Command(index) => {
                let handler = self.handlers[index as usize].1;
                if let MemberKind::Handler { parent, .. } = program[handler].decl.kind {
                    out.when(program.member_at(program[handler].source, parent as usize).body(), handler.body());
                }
            }
            // Where the parser is called in a way that is not known, any test may run any command.
            Node::Test(_) if !self.has_parser && !self.handlers.is_empty() => out.facts(Facts::RUNS_ANY_COMMAND),
            _ => {}
        }
    }
}

/// A command that parses its own arguments is not spelled in them.
fn parses_on_subcommand(program: &Program, site: Site, found: &Use) -> bool {
    let Use::Member { of, call, .. } = *found else { return false };
    let is_command = |typed: &Typed| match typed.ty {
        Some(ty) => program.outside_supers(ty).any(|(base, ..)| base == "Command"),
        None => typed.name == const { Name::of("Command") },
    };
    program[site.source].unit.call(call).facts.contains(Facts::PARSES_COMMAND)
        && program.infer(site, of).iter().flatten().any(is_command)
}
