//! ASP.NET Core: a request reaches the endpoints whose templates it can match.
//!
//! The prefix of a group or an app may be given anywhere, so a URL matches a template if it holds the template's
//! literal segments in order.

use super::{Known, openapi, system_http::DESCRIBES_API};
use crate::{
    formats::CodeReason,
    graph::{
        Edges, Fact, Facts, LibraryAspect, LibraryId, MemberId, Node, Program, Symbol, TypeAspect, TypeId,
        unit::{Argument, Attribute, Flags, Grant, MemberKind, Router, TypeKind, Unit, Use},
    },
    libraries::{
        Claim, Code, CoreRules, Role, Step,
        rules::Rules,
        table::{Library, Row, any_member_of, attributes, has_arguments, is_called, members, namespaces, texts, types},
    },
};

/// Registering it makes MVC find the controllers.
const ID: LibraryId = Known::Aspnetcore.id();
/// A request matches the endpoint with this index.
const ROUTE: LibraryAspect = ID.aspect(0);
/// The endpoint with this index, which is a controller's action, runs.
const ACTION: LibraryAspect = ID.aspect(1);

pub const LIBRARY: Library =
    Library { rules: Some(|program| Box::new(Routes::find(program))), step, reasons, ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["Microsoft.AspNetCore", "Microsoft.Net.Http", "Microsoft.IdentityModel"]).are(Role::Familiar),
    // Starting an app.
    types(&["*WebApplicationFactory"]).cause(&[Fact::Hosts]),
    types(&["WebApplicationFactory"]).call_only_overrides(),
    members(&["UseSolutionRelativeContentRoot"]).cause(&[Fact::LeavesOutput, Fact::ReadsAnyFile]),
    members(&["UseStartup", "UseMiddleware", "MapHub"]).grant(Grant::Invoke),
    members(&["CreateWebHostBuilder", "BuildWebHost"]).are(Role::BuildsHost),
    members(&["CreateWebHostBuilder", "BuildWebHost", "Configure", "ConfigureContainer", "Invoke", "InvokeAsync"])
        .are(Role::CalledByConvention),
    members(&["Configure*"]).when(|member| member.name.ends_with("Services")).are(Role::CalledByConvention),
    texts(&[
        "Routing",
        "Middleware",
        "Get",
        "Post",
        "Put",
        "Delete",
        "Patch",
        "Group",
        "Methods",
        "Authentication",
        "Authorization",
        "AuthorizationCore",
        "JwtBearer",
        "Cors",
        "ProblemDetails",
        "HttpContextAccessor",
        "HttpsRedirection",
        "ExceptionHandler",
        "StaticFiles",
        "EndpointsApiExplorer",
        "HealthChecks",
        "Setting",
        "TestServer",
        "Hsts",
        "DeveloperExceptionPage",
        "ForwardedHeaders",
        "ResponseCompression",
        "RateLimiter",
        "Antiforgery",
    ])
    .are(Role::PlainSetUp),
    // Controllers, views and hubs.
    members(&[
        "AddControllers",
        "MapControllers",
        "AddMvcCore",
        "AddApplicationPart",
        "MapControllerRoute",
        "MapDefaultControllerRoute",
    ])
    .register(ID),
    members(WITH_VIEWS).register(ID),
    members(WITH_VIEWS).cause(&[Fact::RendersViews]),
    members(&["AddRazorViewEngine"]).cause(&[Fact::RendersViews]),
    types(&["ControllerBase", "Controller"]).call_only_overrides(),
    types(&["ActionResult"]).grant(Grant::Mention),
    types(&["Hub", "PageModel"]).are(Role::BindsArguments),
    attributes(&["NonAction"]).are(Role::Inert),
    members(&["TryUpdateModelAsync"]).when(has_arguments).cause(&[Fact::Fills, Fact::Reads]),
    // Minimal APIs.
    members(&["MapGet", "MapPost", "MapPut", "MapDelete", "MapPatch"]).are(Role::MapsRoute),
    members(&["MapMethods", "MapFallback"]).are(Role::MapsAnyRoute),
    members(&["Map"]).are(Role::MapsPath),
    attributes(&["AsParameters"]).are(Role::SpreadsParameter),
    members(&["Parse", "TryParse", "BindAsync", "PopulateMetadata"]).are(Role::CalledByConvention),
    // These write objects out.
    members(&["Json", "MapHub"]).cause(&[Fact::Reads]),
    types(&["RouteValueDictionary", "JsonResult", "ObjectResult", "OkObjectResult"]).cause(&[Fact::Reads]),
    any_member_of(&["Results", "TypedResults"])
        .when(|call| has_arguments(call) && !call.name.contains("Redirect"))
        .cause_only(&[Fact::Reads]),
    // These send requests that no constant URL describes.
    members(&["CreateHandler", "CreateRequest", "CreateWebSocketClient", "UseKestrel", "StartServer"])
        .cause(&[Fact::RequestsAnyRoute]),
    members(&["CreateDefaultClient"]).when(has_arguments).cause(&[Fact::RequestsAnyRoute]),
    members(&["SendAsync"])
        .when(|call| call.receiver.to_ascii_lowercase().contains("server"))
        .cause(&[Fact::RequestsAnyRoute]),
    types(&["DefaultHttpContext", "HubConnectionBuilder"]).cause(&[Fact::RequestsAnyRoute]),
    // These lead from one route to another.
    members(&[
        "UseRewriter",
        "UseStatusCodePagesWithReExecute",
        "UseStatusCodePagesWithRedirects",
        "AddCookie",
        "AddIdentity",
        "AddIdentityCookies",
        "AddApplicationCookie",
        "MapFallbackToController",
        "MapFallbackToAreaController",
        "AddDefaultIdentity",
        "AddOpenIdConnect",
        "UseDefaultFiles",
        "MapReverseProxy",
        "MapDynamicControllerRoute",
        "SetEndpoint",
        "ExceptionHandlingPath",
        "Conventions",
        "LocalRedirect*",
    ])
    .cause(&[Fact::Reroutes]),
    members(&["Redirect*"]).when(is_called).cause(&[Fact::Reroutes]),
    members(&["UseExceptionHandler"]).when(has_arguments).cause(&[Fact::Reroutes]),
    types(&[
        "RedirectResult",
        "RedirectToActionResult",
        "RedirectToRouteResult",
        "RedirectToPageResult",
        "LocalRedirectResult",
    ])
    .cause(&[Fact::Reroutes]),
    texts(&["*Request.Path", "*request.Path", "*req.Path"]).are(Role::RequestPath),
];

const WITH_VIEWS: &[&str] = &["AddMvc", "UseMvc", "AddControllersWithViews", "AddRazorPages", "MapRazorPages"];

fn step(node: Node) -> Option<Step> {
    is_route(&node).then_some(Step::Calls("an HTTP route"))
}

fn reasons(_: &Program, path: &[Node]) -> Vec<CodeReason> {
    if path.iter().any(is_route) { vec![CodeReason::HttpContract] } else { Vec::new() }
}

fn is_route(node: &Node) -> bool {
    matches!(node, Node::Library(ROUTE, _))
}

struct Routes<'p> {
    program: &'p Program<'p>,
    endpoints: Vec<Endpoint>,
    controllers: Vec<TypeId>,
}

struct Endpoint {
    /// The literal segments of each template that it has.
    templates: Vec<Vec<String>>,
    method: MemberId,
    /// Absent for a minimal API handler.
    controller: Option<TypeId>,
}

impl Rules for Routes<'_> {
    fn expand(&self, node: Node, core: &dyn CoreRules, out: &mut Edges) {
        match node {
            Node::Fact(Fact::Requests) => out.when(Node::Fact(Fact::Reroutes), Node::Fact(Fact::RequestsAnyRoute)),
            Node::Fact(Fact::RequestsAnyRoute) => {
                out.facts(Fact::Requests);
                out.direct.extend((0..self.endpoints.len()).map(|index| ROUTE.at(index)));
            }
            Node::Registered(ID) => self.start_up(out),
            Node::Library(ROUTE, index) => {
                let method = self.endpoints[index as usize].method;
                match self.program.registrar_of(method) {
                    Some(registrar) => out.when(registrar.body(), method.body()),
                    None => out.when(Node::Registered(ID), Node::Library(ACTION, index)),
                }
            }
            Node::Library(ACTION, index) => self.run_action(&self.endpoints[index as usize], core, out),
            _ => {}
        }
    }

    fn code(&self, code: Code, out: &mut Edges) {
        for found in code.uses {
            if let Use::Request(url) = *found {
                self.request(self.program[code.site.source].unit.text(url), out);
            }
        }
    }

    fn claims(&self) -> Vec<(TypeId, Claim)> {
        self.controllers.iter().map(|&controller| (controller, Claim::Routed)).collect()
    }
}

impl<'p> Routes<'p> {
    fn find(program: &'p Program<'p>) -> Self {
        let mut endpoints = Vec::new();
        for (method, template) in program.handlers_of(Router::Http) {
            endpoints.push(Endpoint { templates: vec![literal_segments(template)], method, controller: None });
        }
        let controllers: Vec<TypeId> = program.type_ids().filter(|&ty| is_controller(program, ty)).collect();
        for &controller in &controllers {
            let classes = program[controller].supers.iter().filter(|&&ty| program[ty].kind == TypeKind::Class);
            for (method, member) in classes.flat_map(|&ty| program.members_of(ty)) {
                if member.decl.kind == MemberKind::Method && member.is(Flags::PUBLIC) && !member.is(Flags::STATIC) {
                    let templates = templates(program, controller, member);
                    endpoints.push(Endpoint { templates, method, controller: Some(controller) });
                }
            }
        }
        Self { program, endpoints, controllers }
    }

    fn request(&self, url: &str, out: &mut Edges) {
        let path = url.split(['?', '#']).next().unwrap_or_default();
        if openapi::is_document(path) {
            out.facts(Facts::of(DESCRIBES_API));
        }
        let segments: Vec<String> = path.split('/').map(fold).collect();
        let matches = |template: &Vec<String>| {
            let mut rest = segments.iter();
            // An escaped character can stand for any part of a template.
            url.contains('%') || template.iter().all(|literal| rest.any(|segment| segment == literal))
        };
        for (index, endpoint) in self.endpoints.iter().enumerate() {
            if endpoint.templates.iter().any(matches) {
                out.to(ROUTE.at(index));
            }
        }
    }

    /// MVC looks at every controller and every action's parameters before it answers anything.
    fn start_up(&self, out: &mut Edges) {
        let program = self.program;
        out.facts(Fact::Reads);
        for part in program.type_ids().filter(|&ty| is_part_of_views(program, ty)) {
            out.to(part.is(TypeAspect::Inspected));
            out.when(Node::Fact(Fact::Requests), part.is(TypeAspect::Invoked));
        }
        out.direct.extend(self.controllers.iter().map(|controller| controller.is(TypeAspect::Inspected)));
        for endpoint in self.endpoints.iter().filter(|endpoint| endpoint.controller.is_some()) {
            let action = program[endpoint.method];
            let parameters = action.parameters().iter().flat_map(|&ty| program.resolve_own(action.site(), ty));
            out.direct.extend(parameters.map(|ty| ty.is(TypeAspect::Inspected)));
        }
    }

    /// MVC builds the controller, binds the action's parameters and the controller's marked properties, and calls it.
    fn run_action(&self, endpoint: &Endpoint, core: &dyn CoreRules, out: &mut Edges) {
        let Some(controller) = endpoint.controller else { return };
        let program = self.program;
        let action = program[endpoint.method];
        out.to(controller.is(TypeAspect::Injected));
        out.to(controller.is(TypeAspect::Read));
        out.to(endpoint.method.named());
        for &parameter in action.parameters() {
            core.give(action.site(), parameter, Grant::Reflect, out);
        }
        if action.parameters().iter().any(|&ty| action.unit.holds_type_parameter(ty)) {
            program.each_base_argument(controller, &mut |ty| out.to(ty.is(TypeAspect::Reflected)));
        }
        if let Some(result) = action.decl.ty {
            program.each_type_in(action.site(), result, &mut |ty| {
                out.when(Node::Fact(Fact::Fills), ty.is(TypeAspect::Reflected))
            });
        }
        for (_, member) in program[controller].supers.iter().flat_map(|&ty| program.members_of(ty)) {
            let is_bound = member.decl.kind == MemberKind::Property && member.has_attributes;
            if is_bound && let Some(ty) = member.decl.ty {
                core.give(member.site(), ty, Grant::Reflect, out);
            }
        }
    }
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

fn is_part_of_views(program: &Program, ty: TypeId) -> bool {
    program[ty].text.ends_with("ViewComponent")
        || program
            .outside_supers(ty)
            .any(|(base, ..)| matches!(base, "PageModel" | "ViewComponent" | "TagHelper" | "ITagHelper"))
}

/// A template that starts at the root and has no literal segment, so that every URL matches it.
const ANY_URL: &str = "/";

/// The literal segments of each template that leads to the action.
fn templates(program: &Program, controller: TypeId, action: Symbol) -> Vec<Vec<String>> {
    let mut own: Vec<&str> =
        action.attributes().filter_map(|(name, attribute)| template_of(action.unit, name, attribute)).collect();
    if own.is_empty() {
        // An override inherits the template of the method that it replaces.
        own.push(if action.is(Flags::OVERRIDE) { ANY_URL } else { "" });
    }
    let prefixes = prefixes(program, controller);
    let controller_names = names_in_routes(program, controller);
    let mut templates = Vec::new();
    for own in own {
        for prefix in &prefixes {
            let joined = if own.starts_with(['/', '~']) { own.to_owned() } else { format!("{prefix}/{own}") };
            for name in &controller_names {
                templates.push(literal_segments(&joined.replace("[controller]", name)));
            }
        }
    }
    templates
}

/// The templates on the controller, or else on its nearest base that has any.
fn prefixes<'p>(program: &Program<'p>, controller: TypeId) -> Vec<&'p str> {
    for &ty in &program[controller].supers {
        let found: Vec<&str> = program
            .type_attributes(ty)
            .filter_map(|(name, site, attribute)| template_of(program[site.source].unit, name, attribute))
            .collect();
        if !found.is_empty() {
            return found;
        }
    }
    vec![""]
}

/// What `[controller]` may stand for. API versioning drops a number from the name, or takes it from an attribute.
fn names_in_routes<'p>(program: &Program<'p>, controller: TypeId) -> Vec<&'p str> {
    let name = program[controller].text.trim_end_matches("Controller");
    let is_renamed = program.type_attributes(controller).any(|(name, ..)| name == "ControllerName");
    let versioned = if is_renamed { "{any}" } else { name.trim_end_matches(|c: char| c.is_ascii_digit()) };
    if versioned == name { vec![name] } else { vec![name, versioned] }
}

/// The template that an attribute gives, if it is about routes. One that cannot be read matches every URL.
fn template_of<'u>(unit: &'u Unit, name: &str, attribute: &Attribute) -> Option<&'u str> {
    if name != "Route" && !name.starts_with("Http") {
        return (name.contains("Route") || name == "AcceptVerbs").then_some(ANY_URL);
    }
    Some(match attribute.argument {
        Argument::Literal(text) => unit.text(text),
        Argument::Absent => "",
        Argument::Named(_) | Argument::Other => ANY_URL,
    })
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
