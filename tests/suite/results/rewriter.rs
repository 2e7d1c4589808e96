//! The code that the profiler adds, judged by the runtime.

use std::{collections::BTreeSet, fs};

use camino::{Utf8Path, Utf8PathBuf};
use etp::{
    carrier::ecma::{Image, Table},
    formats::probes::{Probe, ProbePlan, ProbedModule, TRACE_EXTENSION},
    run::recorder::Kit,
    sys,
};

use crate::support::{Outcome, Repo, dotnet};

/// Gives every method a probe at its start and at each return, and has the runtime compile them all.
fn assert_accepted(assemblies: &[Utf8PathBuf]) {
    let repo = Repo::bare_folder();
    let properties =
        "<OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework><ImplicitUsings>true</ImplicitUsings>";
    repo.write(
        "Check.csproj",
        format!("<Project Sdk=\"Microsoft.NET.Sdk\"><PropertyGroup>{properties}</PropertyGroup></Project>"),
    );
    repo.write("CompileAll.cs", include_str!("../../../fixtures/recorded/CompileAll.cs"));
    repo.dotnet(&["build", "--output", "out"]).succeeds();

    let mut plan = ProbePlan::default();
    for path in assemblies {
        let bytes = sys::read(path).unwrap();
        let Ok(Some(image)) = Image::parse(&bytes) else { continue };
        let method_count = image.metadata.count(Table::MethodDef);
        plan.modules.push(ProbedModule { path: path.to_string(), first_id: plan.methods.len() as u32, method_count });
        plan.methods.extend((0..method_count).map(|_| Probe { flags: Probe::KEEPS, ..Probe::default() }));
    }
    repo.write("list.txt", Vec::from_iter(plan.modules.iter().map(|module| module.path.as_str())).join("\n"));
    let kit = Kit::provide(&dotnet(), repo.path(), &repo.scratch("kit")).unwrap();
    let traces = repo.scratch("traces");
    let check = |variables| {
        let mut command = repo.isolate(dotnet().command());
        Outcome::of(command.args(["out/Check.dll", "list.txt"]).envs(variables)).succeeds().stdout
    };

    let probed = check(kit.variables(&plan, &traces, None).unwrap());
    let compiled: usize = probed.lines().last().unwrap().trim_start_matches("compiled ").parse().unwrap();
    assert!(compiled > 1000, "{probed}");
    println!("{compiled} methods of {} assemblies", plan.modules.len());
    // The hook writes a trace only if the profiler could rewrite every method.
    let mut files = traces.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path());
    let trace = files.find(|file| file.extension() == Some(TRACE_EXTENSION)).unwrap();
    assert!(trace.metadata().unwrap().len() > 0);
    if probed.contains("invalid") {
        assert_eq!(probed, check(Vec::new()));
    }
}

#[test]
fn the_runtime_accepts_a_probed_compiler_library() {
    let sdk = dotnet().sdk(Utf8Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert_accepted(&["Newtonsoft.Json.dll", "Microsoft.Build.Framework.dll"].map(|name| sdk.directory.join(name)));
}

#[test]
#[ignore = "it takes minutes: it compiles every assembly of the packages in ../shared/nuget"]
fn the_runtime_accepts_every_probed_assembly_of_the_feed() {
    let repo = Repo::bare_folder();
    let mut assemblies = Vec::new();
    for package in Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/nuget").read_dir_utf8().unwrap() {
        let package = package.unwrap().into_path();
        let Ok(mut archive) = zip::ZipArchive::new(fs::File::open(&package).unwrap()) else { continue };
        let is_library =
            |name: &String| name.starts_with("lib/net") && name.ends_with(".dll") && !name.ends_with(".resources.dll");
        let names = (0..archive.len()).map(|index| archive.by_index(index).unwrap().name().unwrap().to_string());
        // One build of each: those for other frameworks come from the same source and the same compiler.
        let mut seen = BTreeSet::new();
        for name in Vec::from_iter(names.filter(is_library)).into_iter().rev() {
            let file_name = Utf8Path::new(&name).file_name().unwrap().to_owned();
            if seen.insert(file_name.clone()) {
                let file = repo.scratch(package.file_name().unwrap()).join(file_name);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::io::copy(&mut archive.by_name(&name).unwrap(), &mut fs::File::create(&file).unwrap()).unwrap();
                assemblies.push(file);
            }
        }
    }
    assert_accepted(&assemblies);
}
