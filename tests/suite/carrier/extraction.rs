//! Carriers of fixtures/carrier-sample, which is compiled by the SDK's compiler with no MSBuild around it.

use std::{collections::BTreeMap, fs, sync::LazyLock};

use etp::{
    carrier::{extract, lower},
    formats::{
        carrier::{Carrier, CompiledMember, Reference, Value},
        carrier_index::Unusable,
    },
    select::traced::{Analysed, Program},
    sys::{Encoding, TemporaryFolder, decode_document, encode_document},
};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};

use crate::support::{Outcome, dotnet};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/carrier-sample/Sample.cs");

/// An assembly, and the PDB beside it.
type Files = (Vec<u8>, Option<Vec<u8>>);

/// Unoptimized, with a PDB beside it.
pub static SAMPLE: LazyLock<Files> = LazyLock::new(|| compile(&["-debug:portable"]));

fn compile(flags: &[&str]) -> Files {
    let temporary = TemporaryFolder::new().unwrap();
    let folder = temporary.path();
    let sdk = dotnet().sdk(folder).unwrap().directory;
    let packs = walkdir::WalkDir::new(sdk.join("../../packs/Microsoft.NETCore.App.Ref")).sort_by_file_name();
    let runtime = packs.into_iter().flatten().filter(|entry| entry.file_name() == "System.Runtime.dll").last().unwrap();
    let reference = |name| format!("-r:{}", runtime.path().with_file_name(format!("System.{name}.dll")).display());
    let assembly = folder.join("Sample.dll");
    let mut compiler = dotnet().command();
    compiler.arg(sdk.join("Roslyn/bincore/csc.dll")).args(["Runtime", "Linq", "Collections"].map(reference));
    compiler.args(["-nologo", "-t:library", "-nullable", "-deterministic", &format!("-out:{assembly}"), SOURCE]);
    Outcome::of(compiler.args(flags)).succeeds();
    (fs::read(&assembly).unwrap(), fs::read(assembly.with_extension("pdb")).ok())
}

fn carrier_of((assembly, pdb): &Files) -> Carrier {
    extract(assembly, pdb.as_deref()).unwrap()
}

fn members(carrier: &Carrier) -> BTreeMap<String, &CompiledMember> {
    let label = |member: &CompiledMember| {
        let name = carrier.member_name(member.name);
        format!("{}.{}", carrier.spelling(name.owner).1, name.name)
    };
    carrier.members().map(|member| (label(member), member)).collect()
}

/// The members of both whose hashes differ.
fn changed(before: &Carrier, after: &Carrier) -> Vec<String> {
    let hashes = |member: &CompiledMember| (member.signature_hash, member.body_hash);
    let after = members(after);
    members(before)
        .into_iter()
        .filter(|(name, member)| hashes(member) != hashes(after[name]))
        .map(|(name, _)| name)
        .collect()
}

#[test]
fn a_hash_changes_with_what_a_member_does_and_not_with_where_it_lies() {
    let release = ["-optimize", "-debug:embedded", "-pathmap:/=/_/"];
    let debug = (carrier_of(&SAMPLE), compile(&["-debug:portable", "-d:SHIFT;EDIT"]));
    let release = (carrier_of(&compile(&release)), compile(&[&release[..], &["-d:SHIFT;EDIT"]].concat()));
    assert_eq!((debug.0.optimized, release.0.optimized), (false, true));
    for (before, after) in [debug, release] {
        let after = carrier_of(&after);
        let in_shop = [
            "Anonymous",
            "Async",
            "Attributed",
            "Iterator",
            "Lambda",
            "Local",
            "Optional",
            "StaticData",
            "Step",
            "Swapped",
        ];
        let expected: Vec<_> =
            ["Level.Low".to_owned()].into_iter().chain(in_shop.map(|name| format!("Shop`1.{name}"))).collect();
        assert_eq!(changed(&before, &after), expected);
        assert_eq!((before.hash, before.version_hash), (after.hash, after.version_hash));
        assert_eq!(after.symbols.unwrap(), ["SHIFT", "EDIT"]);
    }
}

#[test]
fn a_resource_belongs_to_the_assembly_and_to_no_member() {
    let (before, after) =
        (carrier_of(&SAMPLE), carrier_of(&compile(&["-debug:portable", &format!("-resource:{SOURCE}")])));
    assert_ne!(before.hash, after.hash);
    assert_eq!(changed(&before, &after), Vec::<String>::new());
}

#[test]
fn what_the_compiler_made_belongs_to_the_member_that_declares_it() {
    let carrier = carrier_of(&SAMPLE);
    let members = members(&carrier);
    let made: Vec<_> =
        members.keys().filter(|name| name.contains("<>") || name.contains(">d__") || name.contains(">g__")).collect();
    assert_eq!(made, Vec::<&String>::new());
    let calls_twice = |member: &CompiledMember| {
        member
            .references
            .iter()
            .any(|found| matches!(*found, Reference::Member(id) if carrier.member_name(id).name == "Twice"))
    };
    let callers: Vec<_> = members.iter().filter(|(_, member)| calls_twice(member)).map(|(name, _)| name).collect();
    assert_eq!(callers, ["Shop`1.Lambda"]);

    let source = fs::read_to_string(SOURCE).unwrap();
    let line = source.lines().position(|line| line.contains("yield return Step")).unwrap() as u32 + 1;
    let holds = |member: &CompiledMember| member.spans.iter().any(|span| (span.1.0..=span.2.0).contains(&line));
    let holders: Vec<_> = members.iter().filter(|(_, member)| holds(member)).map(|(name, _)| name).collect();
    assert_eq!(holders, ["Shop`1.Iterator"]);
}

#[test]
fn attribute_arguments_are_read_with_enums_of_any_width() {
    let carrier = carrier_of(&SAMPLE);
    let shown = |value: &Value| match *value {
        Value::Name(text) | Value::Text(text) => carrier.text(text).to_owned(),
        Value::Type(ty) => carrier.spelling(ty).1.to_owned(),
        other => format!("{other:?}"),
    };
    let arguments: Vec<_> = members(&carrier)["Shop`1.Attributed"].attributes[0].arguments.iter().map(shown).collect();
    assert_eq!(arguments, ["Number(1)", "Number(1)", "text", "About", "List`1", "Helpers+Inner", "Level", "DayOfWeek"]);
}

#[test]
fn each_kind_of_bad_input_has_its_reason() {
    let (assembly, pdb) = SAMPLE.clone();
    let reason = |assembly: &[u8], pdb: Option<&[u8]>| extract(assembly, pdb).unwrap_err().reason;
    let (pdb, without_symbols) = (pdb.as_deref(), compile(&["-debug-"]).0);
    let mut foreign = pdb.unwrap().to_vec();
    let id = etp::carrier::ecma::Pdb::parse(&foreign).unwrap().id().unwrap();
    let at = foreign.windows(id.len()).position(|window| window == id).unwrap();
    foreign[at] ^= 1;
    let mut woven = assembly.clone();
    let at = woven.windows(5).position(|window| window == b"Twice").unwrap();
    woven[at] = b't';
    // Without its CLI header, a PE file is a native library.
    let mut native = assembly.clone();
    native[0x168..0x170].fill(0);

    assert_eq!(reason(&assembly, None), Unusable::PdbMissing);
    assert_eq!(reason(&without_symbols, pdb), Unusable::PdbMissing);
    assert_eq!(reason(&assembly, Some(&foreign)), Unusable::PdbForeign);
    assert_eq!(reason(&assembly, Some(b"Microsoft C/C++ MSF 7.00")), Unusable::PdbMalformed);
    assert_eq!(reason(&assembly[..assembly.len() - 1], pdb), Unusable::AssemblyMalformed);
    assert_eq!(reason(b"", pdb), Unusable::AssemblyMalformed);
    assert_eq!(reason(&woven, pdb), Unusable::AssemblyRewritten);
    assert_eq!(reason(&native, pdb), Unusable::AssemblyNative);
    assert_eq!(reason(b"\x7fELF\x02\x01", None), Unusable::AssemblyNative);
}

#[test]
fn a_carrier_survives_storage() {
    let carrier = carrier_of(&SAMPLE);
    let bytes = encode_document(Encoding::MessagePack, &carrier);
    assert_eq!(decode_document::<Carrier>("a.mpack".into(), &bytes).unwrap(), carrier);
    assert!(carrier.is_consistent());
    assert!(!Carrier { texts: Vec::new(), ..carrier }.is_consistent());
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    /// Built without a hash of its own bytes, so that damage gets past the check for rewriting.
    #[test]
    fn damaged_files_give_a_reason_or_a_sound_carrier(damage in prop::collection::vec(any::<(bool, Index, u8)>(), 1..6)) {
        static FILES: LazyLock<Files> = LazyLock::new(|| compile(&["-debug:portable", "-deterministic-"]));
        let (mut assembly, mut pdb) = (FILES.0.clone(), FILES.1.clone().unwrap());
        for (in_pdb, place, byte) in damage {
            *place.get_mut(if in_pdb { &mut pdb } else { &mut assembly }) = byte;
        }
        if let Ok(carrier) = extract(&assembly, Some(&pdb)) {
            prop_assert!(carrier.is_consistent());
            prop_assert!(lower(&carrier).members.len() >= carrier.members().count());
        }
        if let Ok(anatomy) = etp::carrier::anatomy(&assembly, "/checkout/") {
            let plan = Analysed::of(Program::new([&anatomy])).probe_plan([String::new()]);
            prop_assert_eq!(plan.methods.len(), anatomy.methods.len());
        }
    }
}
