use super::*;
use crate::{
    formats::{inputs::RecordFault, records::OwnershipRecord},
    model::project::Package,
};

const TESTS: &str = "tests/Lib.Tests/RatesTests.cs";
const HELPER: &str = "tests/Lib.Tests/Repo.cs";

fn review(world: &World) -> Review<'_> {
    let source_closure = &|_: &RepoPath| vec![HELPER.into()];
    let is_set = &|name: &str| name == "SET";
    Review { graph: &world.graph, revisions: world, source_closure, is_set }
}

fn reviewed() -> (World, OwnershipRecord) {
    let mut world = World::new();
    world.project("Lib.Tests").sources = vec![TESTS.into(), HELPER.into()];
    [TESTS, HELPER, "data/rates.csv"].iter().for_each(|path| world.file(path, "a\nb"));
    let draft = review(&world).draft(&TESTS.into()).unwrap();
    (world, OwnershipRecord { inputs: vec!["data/".to_owned()], reason: "reads rates".to_owned(), ..draft })
}

fn fault_after(change: impl Fn(&mut World, &mut Vec<OwnershipRecord>)) -> Option<RecordFault> {
    let (mut world, record) = reviewed();
    let mut records = vec![record];
    change(&mut world, &mut records);
    let verdicts = review(&world).check(&records).unwrap();
    assert_eq!(verdicts.valid.is_empty(), !verdicts.rejected.is_empty());
    verdicts.rejected.first().map(|rejected| rejected.reason)
}

#[test]
fn a_record_survives_what_its_tests_cannot_see() {
    assert_eq!(fault_after(|world, _| world.file(HELPER, "\u{feff}a\r\nb")), None);
    assert_eq!(fault_after(|world, _| world.project("Other").packages.push(Package::default())), None);
    assert_eq!(fault_after(|_, records| records[0].empty_env.push("UNSET".to_owned())), None);
}

#[test]
fn each_fault_is_named() {
    use RecordFault::*;
    assert_eq!(fault_after(|world, _| world.file(HELPER, "c")), Some(StaleSources));
    assert_eq!(fault_after(|world, _| world.project("Lib").packages.push(Package::default())), Some(StaleContext));
    assert_eq!(fault_after(|world, _| world.file("global.json", "{}")), Some(StaleContext));
    assert_eq!(fault_after(|world, _| world.project("Lib.Tests").sources.clear()), Some(FileMissing));
    assert_eq!(fault_after(|_, records| records.push(records[0].clone())), Some(Duplicated));
    assert_eq!(fault_after(|_, records| records[0].reason.clear()), Some(Malformed));
    assert_eq!(fault_after(|_, records| records[0].inputs.push("dat/".to_owned())), Some(Malformed));
    assert_eq!(fault_after(|_, records| records[0].empty_env.push("SET".to_owned())), Some(EnvironmentSet));
}

#[test]
fn a_valid_record_spares_its_reader_all_but_its_inputs_and_deletions() {
    let (mut world, record) = reviewed();
    world.edit("App.marker", "1", "");
    world.edit("README.md", "1", "2");
    world.edit("data/new.csv", "", "1");
    let records = [record];
    let mut impact = world.resolve().impact;
    declare_readers(&records, &mut impact);
    review(&world).check(&records).unwrap().spare_readers(&world.changes(), &mut impact);
    let rows = impact.data.iter().map(|data| (&*data.file, data.spared_readers.len(), data.declared_readers.len()));
    assert_eq!(Vec::from_iter(rows), [("App.marker", 0, 0), ("README.md", 1, 0), ("data/new.csv", 0, 1)]);
}
