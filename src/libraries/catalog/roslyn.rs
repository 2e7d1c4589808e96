//! Roslyn: analyzers, source generators and their tests.

use crate::{
    graph::{Edges, Fact, Name, Program, TypeAspect, names, unit::Use},
    libraries::{
        Code, Role,
        rules::Rules,
        table::{Library, Row, members, namespaces, types},
    },
};

pub const LIBRARY: Library = Library { rules: Some(|program| Box::new(Compilations { program })), ..Library::of(ROWS) };

const ROWS: &[Row] = &[
    namespaces(&["Microsoft.CodeAnalysis"]).are(Role::Familiar),
    members(&["AddSource"]).are(Role::AddsGeneratedSource),
    members(&["Compilation", "CompilationProvider", "SyntaxProvider", "RegisterForSyntaxNotifications"])
        .are(Role::ShowsCompilation),
    // A generator that builds syntax, or parses files of its own, has no string that spells the types which it extends.
    members(&["MetadataReferencesProvider", "PartialKeyword", "ParseText"]).are(Role::ShowsCompilation),
    types(&["ISymbol", "ITypeSymbol", "INamedTypeSymbol", "INamespaceSymbol", "IAssemblySymbol", "IMethodSymbol"])
        .are(Role::ShowsCompilation),
    types(&["SemanticModel", "SyntaxNode", "SyntaxTree", "ClassDeclarationSyntax", "TypeDeclarationSyntax"])
        .are(Role::ShowsCompilation),
    members(&["GetDocumentationCommentXml"]).are(Role::ReadsDocumentationComment),
    types(&["XmlDocumentationProvider"]).are(Role::ReadsDocumentationFile),
    members(OPEN_WORKSPACE).cause(&[Fact::LeavesOutput, Fact::ReadsAnyFile]),
    members(OPEN_WORKSPACE).are(Role::ReadsAllSources),
    types(&["*AnalyzerTest", "*CodeFixTest", "*SourceGeneratorTest", "*CodeRefactoringTest"])
        .are(Role::DescribesTestCase),
];

const OPEN_WORKSPACE: &[&str] = &["OpenSolutionAsync", "OpenProjectAsync"];

/// The names by which a test gives a compilation its assemblies.
const REFERENCES: &[Name] = names!["MetadataReference", "AdditionalReferences"];

struct Compilations<'p> {
    program: &'p Program<'p>,
}

impl Rules for Compilations<'_> {
    /// A test compiles C# from strings, which may use any declaration of a referenced assembly.
    fn code(&self, code: Code, out: &mut Edges) {
        let source = self.program[code.site.source];
        let adds_reference = |found: &Use| match *found {
            Use::Exact { of, .. } => REFERENCES.contains(&source.unit.type_ref(of).name),
            _ => found.call().is_some_and(|(name, _)| REFERENCES.contains(&name)),
        };
        if code.uses.iter().any(adds_reference) {
            for ty in self.program.product_types_seen_by(source.project) {
                out.to(ty.is(TypeAspect::Inspected));
            }
        }
    }
}
