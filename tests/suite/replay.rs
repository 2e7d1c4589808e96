//! Builds that do without MSBuild, held against a clean `dotnet build`.

use std::{collections::BTreeMap, fs, process::Command, time::SystemTime};

use etp::{
    build::Shutdown,
    sys::{Digest, ProcessScope},
};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use walkdir::WalkDir;

use crate::support::{Outcome, Repo, dotnet};

const PROJECTS: [&str; 3] = ["src/Lib", "src/Web", "tests/Lib.Tests"];

/// A library for two frameworks with a satellite assembly, a web project on top of it, and tests on top of that.
const LAYOUT: &str = r#"
-- src/Lib/Lib.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework />
    <TargetFrameworks>net10.0;netstandard2.0</TargetFrameworks>
    <LangVersion>latest</LangVersion>
    <GenerateDocumentationFile>true</GenerateDocumentationFile>
    <GenerateAssemblyFileVersionAttribute>false</GenerateAssemblyFileVersionAttribute>
    <NoWarn>CS1591</NoWarn>
    <MSBuildWarningsAsErrors>CS0168</MSBuildWarningsAsErrors>
    <DefineConstants>$(DefineConstants);$(ShopFlavour)</DefineConstants>
  </PropertyGroup>
</Project>
-- src/Lib/Texts.de.resx --
<root><data name="Yes"><value>Ja</value></data></root>
-- src/Web/Web.csproj --
<Project Sdk="Microsoft.NET.Sdk.Web">
  <ItemGroup><ProjectReference Include="../Lib/Lib.csproj" /></ItemGroup>
</Project>
-- src/Web/Program.cs --
public class Shop
{
    public static int Total() => Lib.Sums.Body() + Lib.Sums.Constant;

    public static void Main() => WebApplication.Create().Run();
}
-- tests/Lib.Tests/Lib.Tests.csproj --
<Project Sdk="Microsoft.NET.Sdk">
  <ItemGroup><ProjectReference Include="../../src/Web/Web.csproj" /></ItemGroup>
</Project>
-- tests/Lib.Tests/PricesTests.cs --
public class ShopTests
{
    [Fact]
    public void The_total_is_even() => Assert.Equal(0, Shop.Total() % 2);
}
"#;

/// A repository whose builds use a compiler server that no other test does.
struct Shop {
    repo: Repo,
    server: String,
}

impl Shop {
    fn new(layout: &str) -> Self {
        let repo = Repo::sample();
        repo.git(&["rm", "-rq", "src/Other", "tests/Other.Tests"]);
        repo.lay_out(layout);
        Self { server: format!("replay-test-{:.16}", Digest::of(repo.path().as_str())), repo }
    }

    fn warm(&self, mut command: Command) -> Command {
        for name in ["CI", "TF_BUILD", "UseSharedCompilation"] {
            command.env_remove(name);
        }
        command.env("SharedCompilationId", &self.server);
        command
    }

    fn test(&self, variables: &[(&str, &str)]) -> Outcome {
        let mut command = self.warm(self.repo.command());
        Outcome::of(command.args(["test", "--all", "-v"]).envs(variables.iter().copied()))
    }

    /// Everything in bin, and the compiler's outputs in obj.
    fn outputs(&self) -> BTreeMap<String, Digest> {
        let files = PROJECTS.iter().flat_map(|project| WalkDir::new(self.repo.path().join(project)));
        let mut outputs = BTreeMap::new();
        for file in files.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            let path = file.path().to_str().unwrap().replace('\\', "/");
            let is_compiled = [".dll", ".pdb", ".xml"].iter().any(|ending| path.ends_with(ending));
            let is_built = path.contains("/bin/") || (path.contains("/obj/") && is_compiled);
            if is_built && !path.contains("/TestResults/") {
                outputs.insert(path, Digest::of(fs::read(file.path()).unwrap()));
            }
        }
        outputs
    }

    /// The outputs hold the checkout's path, so the clean build takes their place for a moment.
    #[track_caller]
    fn assert_like_a_clean_build(&self, story: &str) {
        let ours = self.outputs();
        let folders = PROJECTS.iter().flat_map(|project| ["bin", "obj"].map(|name| format!("{project}/{name}")));
        let moves =
            folders.map(|folder| (self.repo.path().join(&folder), self.repo.scratch(&folder.replace('/', "-"))));
        let moves = Vec::from_iter(moves);
        for (place, aside) in &moves {
            fs::rename(place, aside).unwrap();
        }
        for project in ["src/Lib", "tests/Lib.Tests"] {
            Outcome::of(self.warm(self.repo.isolate(dotnet().command())).args(["build", project])).succeeds();
        }
        let clean = self.outputs();
        for (place, aside) in &moves {
            fs::remove_dir_all(place).unwrap();
            fs::rename(aside, place).unwrap();
        }
        let differing = Vec::from_iter(ours.keys().chain(clean.keys()).filter(|it| ours.get(*it) != clean.get(*it)));
        assert!(differing.is_empty() && ours.len() > 20, "after {story}: {differing:#?}");
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        let sdk = dotnet().sdk(self.repo.path()).unwrap();
        Shutdown::begin(&dotnet(), ProcessScope::new().unwrap(), &sdk.directory, &self.server);
    }
}

fn ran_msbuild(outcome: &Outcome) -> bool {
    outcome.stderr.contains(" msbuild ")
}

/// What src/Lib/Sums.cs says.
#[derive(Default)]
struct Sums {
    body: u32,
    constant: u32,
    members: usize,
    file_version: u32,
    statement: &'static str,
}

impl Sums {
    fn save(&self, repo: &Repo) {
        let Self { body, constant, members, file_version, statement } = self;
        let members: String =
            (0..*members).map(|n| format!("/// <summary>{n}</summary>\npublic static void M{n}() {{}}\n")).collect();
        let text = format!(
            "[assembly: System.Reflection.AssemblyFileVersion(\"1.{file_version}\")]\nnamespace Lib;\n\
             public static class Sums {{\npublic const int Constant = {constant};\n\
             public static int Body() {{ {statement}\n#if ODD\nreturn {body} + 1;\n#else\nreturn {body};\n#endif\n}}\n{members}}}"
        );
        repo.write("src/Lib/Sums.cs", text);
    }

    fn exit_code(&self) -> i32 {
        ((self.body + self.constant) % 2) as i32
    }
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Body,
    /// The same, in a file that keeps an old time.
    OldBody,
    Constant,
    Member,
    /// The first use of another of the runtime's assemblies.
    Statement,
    DamagedOutput,
}

#[test]
fn random_edits_give_the_verdicts_and_the_bytes_of_a_clean_build() {
    let shop = Shop::new(LAYOUT);
    let repo = &shop.repo;
    let mut sums = Sums::default();
    sums.save(repo);
    repo.commit("shop");
    // With a change in it, the library is built for both of its frameworks.
    sums.body = 2;
    sums.save(repo);
    assert!(ran_msbuild(&shop.test(&[]).succeeds()));
    let idle = shop.test(&[]).succeeds();
    let before_the_tests = idle.stderr.split("execute").next().unwrap();
    assert!(idle.stdout.contains("Up to date") && !before_the_tests.contains("dotnet"), "{idle:#?}");

    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[19; 32]);
    for _ in 0..2 {
        let mut edits = [Edit::Body, Edit::OldBody, Edit::Constant, Edit::Member, Edit::Statement, Edit::DamagedOutput];
        edits.sort_by_cached_key(|_| random.next_u32());
        for edit in edits {
            let step = 1 + random.next_u32() % 2;
            match edit {
                Edit::Body | Edit::OldBody => sums.body += step,
                Edit::Constant => sums.constant += step,
                Edit::Member => sums.members += 1,
                Edit::Statement => sums.statement = if sums.statement.is_empty() { "Console.Write(\"\");" } else { "" },
                Edit::DamagedOutput => {
                    let places = ["tests/Lib.Tests/bin", "src/Lib/obj"];
                    repo.write(&format!("{}/Debug/net10.0/Lib.dll", places[step as usize - 1]), "damaged");
                }
            }
            sums.save(repo);
            if matches!(edit, Edit::OldBody) {
                let file = fs::File::options().write(true).open(repo.path().join("src/Lib/Sums.cs")).unwrap();
                file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
            let outcome = shop.test(&[]);
            assert!(outcome.code == sums.exit_code() && !ran_msbuild(&outcome), "{edit:?}: {outcome:#?}");
        }
        shop.assert_like_a_clean_build(&format!("{edits:?}"));
    }

    sums.body += sums.exit_code() as u32;
    let with_statement = |statement| {
        Sums { statement, ..sums }.save(repo);
        shop.test(&[])
    };
    let broken = with_statement("missing();");
    assert!(broken.code == 1 && broken.stdout.contains("error CS0103") && !ran_msbuild(&broken), "{broken:#?}");
    for _ in 0..2 {
        let warned = with_statement("int unused;");
        assert!(warned.code == 1 && warned.stdout.contains("error CS0168"), "{warned:#?}");
    }
    with_statement("").succeeds();

    sums.file_version += 1;
    sums.save(repo);
    let renumbered = shop.test(&[]).succeeds();
    assert!(ran_msbuild(&renumbered) && !renumbered.stderr.contains(" -restore"), "{renumbered:#?}");
    let flavoured = shop.test(&[("ShopFlavour", "ODD")]);
    assert!(flavoured.code == 1 && flavoured.stdout.contains("The_total_is_even"), "{flavoured:#?}");
}

#[test]
fn msbuild_builds_after_a_commit_a_clean_and_wherever_a_target_does_work() {
    let shop = Shop::new("");
    let repo = &shop.repo;
    repo.commit("one library");
    shop.test(&[]).succeeds();
    repo.git(&["commit", "--quiet", "--allow-empty", "-m", "a new version"]);
    assert!(ran_msbuild(&shop.test(&[]).succeeds()));
    repo.delete("tests/Lib.Tests/bin/Debug/net10.0/Lib.Tests.runtimeconfig.json");
    assert!(ran_msbuild(&shop.test(&[]).succeeds()));

    // This target is up to date until the library is compiled again, and then refuses it.
    let target = r#"<Target Name="Inspect" AfterTargets="Build" Inputs="$(TargetPath)" Outputs="obj/inspected">
        <Error Condition="Exists('obj/inspected')" Text="inspected twice" />
        <Touch Files="obj/inspected" AlwaysCreate="true" />
    </Target></Project>"#;
    repo.edit("src/Lib/Lib.csproj", "</Project>", target);
    let runs = [(); 3].map(|()| ran_msbuild(&shop.test(&[]).succeeds()));
    assert_eq!(runs, [true, true, false]);
    repo.edit("src/Lib/Prices.cs", "cents / 2", "cents >> 1");
    let refused = shop.test(&[]);
    assert!(refused.code == 1 && refused.stdout.contains("inspected twice"), "{refused:#?}");
}
