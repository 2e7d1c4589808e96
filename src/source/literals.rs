//! What strings name.

use super::{code::Code, tree::Node};
use crate::{
    graph::{
        Fact, Name, identifier_runs,
        unit::{Grant, Use},
    },
    libraries::{
        self, Reference, Role,
        reflection::{self, SpelledName},
        runtime,
    },
};

/// Longer strings are data or templates, and not names or paths.
const MAX_TEXT: usize = 200;

impl<'a> Code<'a, '_> {
    pub fn string(&mut self, text: &str) {
        self.file.builder.unit.template_declarations.extend(template_declarations(text));
        self.file.builder.unit.computes_partial_type |= computes_partial_type(text);
        if runtime::quotes_stack_frame(text) {
            self.add_facts(Fact::ReadsLineNumber);
        } else if runtime::is_line_number(text) {
            self.add_facts(Fact::TakesStackTrace);
        }
        if text.len() > MAX_TEXT {
            if reflection::holds_assembly_version(text) {
                self.add_facts(Fact::NamesAssembly);
            }
            let capitalised = words(text).filter(|word| word.starts_with(char::is_uppercase));
            self.file.builder.unit.long_text_words.extend(capitalised.map(Name::of));
            return;
        }
        self.add_facts(libraries::text_facts(text));
        self.uses.push(Use::Text(self.file.builder.text(text)));
        let Some(spelled) = SpelledName::parse(text) else { return };
        self.uses.extend(spelled.members().map(Use::Spells));
        if !spelled.container.is_empty() {
            self.uses.push(Use::Give { ty: self.file.builder.type_ref(spelled.type_ref()), grant: Grant::Reflect });
        }
    }

    pub fn interpolated_string(&mut self, node: Node<'a>) {
        for part in node.children() {
            match part.kind() {
                "string_content" => self.string(part.text()),
                "interpolation" => self.walk_children(part),
                _ => {}
            }
        }
    }
}

/// What a string would declare if it were C#. A partial or a private type whose name is computed is left out, since
/// other code gets at it only through a type that it declares itself.
fn template_declarations(text: &str) -> impl Iterator<Item = Name> {
    let first_word = |rest: &str| Name::of(identifier_runs(rest).next().unwrap_or_default());
    let types = text.match_indices("class ").filter(|(at, keyword)| {
        let mut modifiers = text[..*at].rsplit(' ').skip(1).skip_while(|word| matches!(*word, "sealed" | "static"));
        !matches!(modifiers.next(), Some("partial" | "private"))
            || text[at + keyword.len()..].starts_with(char::is_alphabetic)
    });
    let extensions = text.match_indices("(this ").filter_map(|(at, _)| text[..at].rsplit(' ').next());
    types.map(|(at, keyword)| &text[at + keyword.len()..]).chain(extensions).map(first_word)
}

fn computes_partial_type(text: &str) -> bool {
    text.match_indices("partial").any(|(at, keyword)| {
        let mut words = text[at + keyword.len()..].split_whitespace();
        let name = words.find(|word| !matches!(*word, "class" | "struct" | "record" | "interface"));
        name.is_none_or(|name| name.contains(['{', '$', '%', '#']) || !name.starts_with(char::is_alphabetic))
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    identifier_runs(text).filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// The uses of text that was not parsed: it may name, create or call anything that it spells.
pub fn wild_uses(text: &str) -> Vec<Use> {
    let mut uses = Vec::new();
    let mut facts = Fact::Reads | Fact::UsesUnknownCode;
    let mut receiver = "";
    for name in words(text) {
        uses.push(Use::Wild(Name::of(name)));
        facts |= libraries::type_facts(name)
            | libraries::member_facts(&Reference { arguments: Some(1), ..Reference::to(receiver, name) });
        if Role::SendsRequest.fits(name) {
            facts |= Fact::RequestsAnyRoute;
        }
        receiver = name;
    }
    // Its strings are not kept, so they may name any file.
    if facts.intersects(Fact::OpensFiles | Fact::LeavesOutput) {
        facts |= Fact::ReadsAnyFile;
    }
    if facts.contains(Fact::ParsesCommand) {
        facts |= Fact::RunsAnyCommand;
    }
    let attributes = text.split('[').skip(1).filter_map(|rest| rest.split([']', '\n']).next()).flat_map(words);
    uses.extend(attributes.map(|name| Use::Wild(Name::of(name).then("Attribute"))));
    uses.extend([Use::Facts(facts), Use::Wild(Name::INDEXER), Use::Wild(Name::of("Deconstruct"))]);
    uses
}
