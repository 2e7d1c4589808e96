//! What refinement costs, as a share of the build that made the assemblies: `cargo bench --bench carriers`.

#[path = "../tests/suite/support/mod.rs"]
mod support;

use std::{fmt::Write, process::ExitCode, time::Instant};

use etp::{
    build::carriers::{self},
    git::Range,
    pipeline::{
        self, CacheOptions, Context, ContextOptions, Events,
        narrow::{Carriers, EvidenceSource},
        plan::PlanOptions,
    },
};
use support::Repo;

const CLASSES: usize = 200;
const METHODS: usize = 10;
const MOST_SHARE: f64 = 0.03;

fn main() -> ExitCode {
    let repo = generated();
    repo.edit("src/Lib/Part0.cs", "number + 0", "number + 1");
    let (build, _) = timed(|| repo.dotnet(&["build", "tests/Lib.Tests", "-p:RunAnalyzers=true"]).succeeds());
    let options = ContextOptions {
        workspace: Some(repo.path().to_owned()),
        cache: CacheOptions { directory: Some(repo.cache()), ..CacheOptions::default() },
        ..ContextOptions::default()
    };
    let context = Context::open(&options, Events::silent()).unwrap();
    let range = Range { base_ref: Some("HEAD".to_owned()), ..Range::default() };
    let plan = pipeline::plan(&context, &PlanOptions { range, ..PlanOptions::default() }).unwrap();
    let checkout = plan.checkout();
    let assemblies = carriers::assemblies_of_graph(checkout);
    let refine = || Carriers::Assemblies(&assemblies).narrow(checkout, &plan.manifest).unwrap();
    let ((cold, refined), (warm, _)) = (timed(refine), timed(refine));
    assert!(refined.receipt.dropped_tests > 0, "{:#?}", refined.receipt);

    println!("{0} methods and {0} tests; the build took {build:.1} s", CLASSES * METHODS);
    println!("the plan's {} tests became {}", plan.manifest.selections.len(), refined.manifest.selections.len());
    for (what, time) in [("extraction and refinement", cold), ("refinement from cached carriers", warm)] {
        println!("{what}: {:.0} ms, {:.2}% of the build", time * 1e3, time / build * 1e2);
    }
    if cold / build < MOST_SHARE { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let (start, result) = (Instant::now(), work());
    (start.elapsed().as_secs_f64(), result)
}

/// Each class has an overload of `Weigh`, which only the compiler can tell from the others.
fn generated() -> Repo {
    let repo = Repo::sample();
    for class in 0..CLASSES {
        let (mut code, mut tests) = (String::new(), String::new());
        for method in 0..METHODS {
            let sum = format!("parts.Where(part => part != null).Sum(part => part.Weigh({method}))");
            writeln!(
                code,
                "public async Task<int> Sum{method}(Part{class}[] parts) {{ await Task.Yield(); return {sum}; }}"
            )
            .unwrap();
            let call = format!("await new Part{class}().Sum{method}([new Part{class}()])");
            writeln!(tests, "[Fact] public async Task Sums{method}() => Assert.Equal({}, {call});", class + method)
                .unwrap();
        }
        let weigh = format!("public static int Weigh(this Part{class} part, int number) => number + {class};");
        let types = format!("public class Part{class} {{\n{code}}}\npublic static class Scale{class} {{\n{weigh}\n}}");
        repo.write(&format!("src/Lib/Part{class}.cs"), format!("namespace Lib;\n{types}\n"));
        repo.write(
            &format!("tests/Lib.Tests/Part{class}Tests.cs"),
            format!("namespace Lib.Tests;\npublic class Part{class}Tests {{\n{tests}}}\n"),
        );
    }
    repo.commit("parts");
    repo
}
