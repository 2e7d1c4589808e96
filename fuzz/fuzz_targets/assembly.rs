//! Feeds the reader an assembly with its PDB appended, and the rewriter each of its methods.
//! docs/architecture.md tells how to run it.
//!
//! The modules are included by path, so that the fuzzer builds without git, tree-sitter and the rest of etp.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of each module is fuzzed")]

#[path = "../../src/carrier"]
mod carrier {
    pub mod anatomy;
    pub mod ecma;
    pub mod extract;
}

#[path = "../../src/formats"]
mod formats {
    pub mod carrier;
    pub mod carrier_index;
    mod schema;

    pub(crate) use schema::schema;
}

#[path = "../../src/model"]
mod model {
    mod codes;
    mod member_key;
    mod path;

    pub(crate) use codes::codes;
    pub use member_key::MemberKey;
    pub use path::RepoPath;

    pub type CommitId = String;
}

mod libraries {
    pub mod recording {
        pub fn stores_through_address(owner: &str) -> bool {
            owner == "Interlocked"
        }

        pub fn computes_once(method: &str) -> bool {
            method == "GetOrAdd"
        }

        pub fn memoizes_at_once(_namespace: &str, name: &str) -> bool {
            name.contains("Dictionary")
        }

        pub fn gives_comparer(owner: &str) -> bool {
            owner == "StringComparer"
        }
    }

    pub mod runtime {
        pub fn is_added_by_weaver(name: &str) -> bool {
            name.contains("ProcessedByFody")
        }
    }
}

mod sys {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
    pub struct Digest(pub [u8; 32]);
}

use carrier::ecma::{Body, Image, Insertions, Table, rewrite};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Both files have one metadata root, so the last starts the PDB.
    let (assembly, pdb) = bytes.split_at(bytes.windows(4).rposition(|window| window == b"BSJB").unwrap_or(0));
    for (assembly, pdb) in [(assembly, Some(pdb)), (bytes, None)] {
        if let Ok(carrier) = carrier::extract::extract(assembly, pdb) {
            assert!(carrier.is_consistent());
        }
    }
    if let Ok(mut anatomy) = carrier::extract::anatomy(bytes, "/checkout/") {
        let _ = carrier::extract::add_statements(&mut anatomy, pdb);
    }
    let Ok(Some(image)) = Image::parse(bytes) else { return };
    let insertions = Insertions { at_start: &[0; 3], before_return: &[0; 130], stack: 1 };
    for body in (1..=image.metadata.count(Table::MethodDef)).filter_map(|row| image.body(row).ok().flatten()) {
        if let Ok(rewritten) = rewrite(&body, &insertions) {
            let again = Body::parse(&rewritten.bytes).expect("the rewriter writes a sound body");
            assert!(again.instructions().all(|instruction| instruction.is_ok()));
            assert_eq!(again.regions.len(), body.regions.len());
        }
    }
});
