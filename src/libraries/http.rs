//! ASP.NET Core: a request reaches the endpoints whose templates it can match.
//!
//! A group's or an app's prefix may be given anywhere, so a URL matches a template if it holds the template's
//! literal segments in order.

use fixedbitset::FixedBitSet;

use super::vocabulary::DESCRIBES_API;
use crate::graph::{
    Edges, Facts, MemberId, Node, Program, Symbol, TypeAspect, TypeId,
    unit::{Argument, Attribute, Flags, MemberKind, Router, TypeKind, Unit, Use},
};

#[derive(Default)]
pub struct Routes {
    endpoints: Vec<Endpoint>,
    controllers: FixedBitSet,
}

struct Endpoint {
    /// The literal segments of each template that it has.
    templates: Vec<Vec<String>>,
    method: MemberId,
    /// Absent for a minimal API handler.
    controller: Option<TypeId>,
}

impl Routes {
    pub fn find(program: &Program) -> Self {
        let mut routes = Self::default();
        for (id, member) in program.handlers.iter().map(|&id| (id, program[id])) {
            if let MemberKind::Handler { router: Router::Http, key, .. } = member.decl.kind {
                let templates = vec![literal_segments(member.unit.text(key))];
                routes.endpoints.push(Endpoint { templates, method: id, controller: None });
            }
        }
        for controller in program.type_ids().filter(|&ty| is_controller(program, ty)) {
            routes.controllers.grow_and_insert(controller.0 as usize);
            let methods = program[controller]
                .supers
                .iter()
                .filter(|&&ty| program[ty].kind == TypeKind::Class)
                .flat_map(|&ty| program.members_of(ty));
            for (method, member) in methods.filter(|(_, member)| {
                member.decl.kind == MemberKind::Method && member.is(Flags::PUBLIC) && !member.is(Flags::STATIC)
            }) {
                routes.endpoints.push(Endpoint {
                    templates: templates(program, controller, member),
                    method,
                    controller: Some(controller),
                });
            }
        }
        routes
    }

    pub fn is_controller(&self, ty: TypeId) -> bool {
        self.controllers.contains(ty.0 as usize)
    }

    pub fn action(&self, action: u32) -> (TypeId, MemberId) {
        let endpoint = &self.endpoints[action as usize];
        (endpoint.controller.expect("only a controller's route leads to an action"), endpoint.method)
    }

    pub fn requests(&self, unit: &Unit, uses: &[Use], out: &mut Edges) {
        for found in uses {
            let Use::Request(url) = *found else { continue };
            let url = unit.text(url);
            if asks_for_description(url) {
                out.facts(DESCRIBES_API);
            }
            let asked: Vec<String> = url.split(['?', '#']).next().unwrap_or_default().split('/').map(fold).collect();
            let matches = |template: &Vec<String>| {
                let mut rest = asked.iter();
                url.contains('%') || template.iter().all(|literal| rest.any(|segment| segment == literal))
            };
            let matching =
                self.endpoints.iter().enumerate().filter(|(_, endpoint)| endpoint.templates.iter().any(matches));
            out.direct.extend(matching.map(|(index, _)| Node::Route(index as u32)));
        }
    }

    pub fn expand(&self, program: &Program, node: Node, out: &mut Edges) {
        match node {
            Node::Fact(Facts::REQUESTS) => out.when(Node::Fact(Facts::REROUTES), Node::Fact(Facts::REQUESTS_ANY_ROUTE)),
            Node::Fact(Facts::REQUESTS_ANY_ROUTE) => {
                out.facts(Facts::REQUESTS);
                out.direct.extend((0..self.endpoints.len() as u32).map(Node::Route));
            }
            Node::Fact(Facts::FINDS_CONTROLLERS) => self.start_up(program, out),
            Node::Route(index) => {
                let Endpoint { method, controller, .. } = self.endpoints[index as usize];
                match (controller, program[method].decl.kind) {
                    (None, MemberKind::Handler { parent, .. }) => {
                        out.when(program.member_at(program[method].source, parent as usize).body(), method.body())
                    }
                    _ => out.when(Node::Fact(Facts::FINDS_CONTROLLERS), Node::Action(index)),
                }
            }
            _ => {}
        }
    }

    /// MVC looks at every controller and every action's parameters before it answers anything.
    fn start_up(&self, program: &Program, out: &mut Edges) {
        out.facts(Facts::READS);
        let is_found = |ty: TypeId| {
            program[ty].text.ends_with("ViewComponent")
                || program
                    .outside_supers(ty)
                    .any(|(base, ..)| matches!(base, "PageModel" | "ViewComponent" | "TagHelper" | "ITagHelper"))
        };
        for part in program.type_ids().filter(|&ty| is_found(ty)) {
            out.to(part.is(TypeAspect::Inspected));
            out.when(Node::Fact(Facts::REQUESTS), part.is(TypeAspect::Invoked));
        }
        out.direct.extend(self.controllers.ones().map(|ty| TypeId(ty as u32).is(TypeAspect::Inspected)));
        for action in self
            .endpoints
            .iter()
            .filter(|endpoint| endpoint.controller.is_some())
            .map(|endpoint| program[endpoint.method])
        {
            let parameters = action.parameters().iter().flat_map(|&ty| program.resolve_own(action.site(), ty));
            out.direct.extend(parameters.map(|ty| ty.is(TypeAspect::Inspected)));
        }
    }
}

/// An OpenAPI document, which no endpoint of the repository serves.
fn asks_for_description(url: &str) -> bool {
    let path = url.split(['?', '#']).next().unwrap_or_default().to_lowercase();
    ["openapi", "swagger"].iter().any(|word| path.contains(word))
        || [".json", ".yaml", ".yml"].iter().any(|ending| path.ends_with(ending))
}

fn is_controller(program: &Program, ty: TypeId) -> bool {
    let own = &program[ty];
    let is_marked =
        |&ty: &TypeId| program.type_attributes(ty).any(|(name, ..)| matches!(name, "ApiController" | "Controller"));
    own.kind == TypeKind::Class
        && (program.outside_supers(ty).any(|(base, ..)| base.ends_with("Controller") || base == "ControllerBase")
            || own.supers.iter().any(is_marked)
            || own.text.ends_with("Controller") && own.flags.contains(Flags::PUBLIC))
}

fn templates(program: &Program, controller: TypeId, action: Symbol) -> Vec<Vec<String>> {
    // A template that is not a literal, or comes from an attribute of another kind, asks for nothing.
    let written = |unit: &Unit, name: &str, attribute: &Attribute| match attribute.argument {
        _ if name != "Route" && !name.starts_with("Http") => {
            (name.contains("Route") || name == "AcceptVerbs").then(|| "/".to_owned())
        }
        Argument::Literal(text) => Some(unit.text(text).to_owned()),
        Argument::Absent => Some(String::new()),
        _ => Some("/".to_owned()),
    };
    let of_class = |&ty: &TypeId| -> Vec<String> {
        program
            .type_attributes(ty)
            .filter_map(|(name, site, attribute)| written(program[site.source].unit, name, attribute))
            .collect()
    };
    let prefixes = program[controller]
        .supers
        .iter()
        .map(of_class)
        .find(|routes| !routes.is_empty())
        .unwrap_or(vec![String::new()]);
    let mut own: Vec<String> =
        action.attributes().filter_map(|(name, attribute)| written(action.unit, name, attribute)).collect();
    if own.is_empty() {
        own.push(if action.is(Flags::OVERRIDE) { "/" } else { "" }.to_owned());
    }
    let name = program[controller].text.trim_end_matches("Controller");
    // API versioning drops a number from the name, or takes the name from an attribute.
    let is_renamed = program.type_attributes(controller).any(|(name, ..)| name == "ControllerName");
    let mut names = vec![name, if is_renamed { "{any}" } else { name.trim_end_matches(|c: char| c.is_ascii_digit()) }];
    names.dedup();
    let joined = own.iter().flat_map(|own| {
        prefixes
            .iter()
            .map(move |prefix| if own.starts_with(['/', '~']) { own.clone() } else { format!("{prefix}/{own}") })
    });
    joined
        .flat_map(|template| names.iter().map(move |name| literal_segments(&template.replace("[controller]", name))))
        .collect()
}

fn literal_segments(template: &str) -> Vec<String> {
    // A constraint can hold a slash, so all from a regular expression on is left out.
    let plain = template.split('(').next().unwrap_or_default();
    plain
        .split('/')
        .filter(|segment| !segment.contains(['{', '}', '[', '~']))
        .map(fold)
        .filter(|segment| !segment.is_empty())
        .collect()
}

/// Routes ignore letter case, and a token transformer can add dashes.
fn fold(segment: &str) -> String {
    segment.to_lowercase().replace(['-', '_'], "")
}
