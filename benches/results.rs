//! What it costs to check a large record: `cargo bench --bench results`.

use std::{process::ExitCode, time::Instant};

use etp::{
    formats::results::{Ending, Item, Record, RecordedResult, TypeKey},
    reuse::results::Checked,
    sys::{Cache, TemporaryFolder},
};
use indicatif::HumanBytes;
use sysinfo::{ProcessesToUpdate, System};

const TESTS: usize = 50_000;
const MEMBERS: usize = 200_000;
const MEMBERS_OF_A_TEST: usize = 5_000;
/// A test runs some of the members of each of its types, along one of a few paths.
const MEMBERS_OF_A_TYPE: usize = 100;
const PATHS: usize = 4;
const MOST_SECONDS: f64 = 1.0;
const MOST_BYTES: u64 = 500 << 20;

fn main() -> ExitCode {
    let folder = std::env::var("ETP_BENCH_RECORD");
    let Ok(folder) = folder else {
        // The check runs in a process of its own, so that making the record does not count as its memory.
        let folder = TemporaryFolder::new().unwrap();
        Cache::at(folder.path()).put(&"record", &generated());
        let mut check = std::process::Command::new(std::env::current_exe().unwrap());
        return ExitCode::from(u8::from(!check.env("ETP_BENCH_RECORD", folder.path()).status().unwrap().success()));
    };

    let start = Instant::now();
    let record: Record = Cache::at(folder.as_str().into()).get(&"record").filter(Record::is_consistent).unwrap();
    let mut digests = Vec::from_iter(record.versions.iter().map(|&(_, digest)| Some(digest)));
    digests[MEMBERS / 2] = None;
    let checked = Checked::of(record, &digests);
    let reused = checked.record.tests.keys().filter(|test| checked.reusable(test).is_some()).count();
    let seconds = start.elapsed().as_secs_f64();

    let own = sysinfo::get_current_pid().unwrap();
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::Some(&[own]), false);
    let bytes = system.process(own).unwrap().memory();
    println!("{TESTS} tests of {MEMBERS_OF_A_TEST} members: {reused} hold; {seconds:.2} s, {}", HumanBytes(bytes));
    ExitCode::from(u8::from(reused == TESTS || seconds > MOST_SECONDS || bytes > MOST_BYTES))
}

fn generated() -> Record {
    let mut record = Record::default();
    let member = |index: usize| {
        let ty = TypeKey { assembly: "Shop".into(), name: format!("Shop.Part{}", index / MEMBERS_OF_A_TYPE) };
        (Item::Member { ty, name: format!("Step{index}"), overload: 0 }, index as u128 * u128::from(u64::MAX))
    };
    record.add_versions((0..MEMBERS).map(member));
    let none = record.traces_with(|_, _| false);
    for test in 0..TESTS {
        let mut members = std::collections::BTreeSet::new();
        let mut draws = (0u64..).map(|draw| etp::sys::quick_hash(&(test, draw)) as usize);
        while members.len() < MEMBERS_OF_A_TEST {
            let ty = draws.next().unwrap() % (MEMBERS / MEMBERS_OF_A_TYPE);
            let path = draws.next().unwrap() % PATHS;
            members
                .extend((0..MEMBERS_OF_A_TYPE).filter(|it| it % PATHS != path).map(|it| ty * MEMBERS_OF_A_TYPE + it));
        }
        let trace = record.add_trace(members.into_iter().collect());
        let result = RecordedResult { ending: Ending::Passed, trace, own_part: trace, time: 0, milliseconds: 1.0 };
        record.add_result((format!("Tests{}", test / 20), format!("Test{test}")), result, &none);
    }
    record
}
