//! Feeds the reader an assembly with its PDB appended. docs/carriers.md tells how to run it.
//!
//! The modules are included by path, so that the fuzzer builds without git, tree-sitter and the rest of etp.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of each module is fuzzed")]

#[path = "../../src/carrier"]
mod carrier {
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

mod sys {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
    pub struct Digest(pub [u8; 32]);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Both files have one metadata root, so the last starts the PDB.
    let (assembly, pdb) = bytes.split_at(bytes.windows(4).rposition(|window| window == b"BSJB").unwrap_or(0));
    for (assembly, pdb) in [(assembly, Some(pdb)), (bytes, None)] {
        if let Ok(carrier) = carrier::extract::extract(assembly, pdb) {
            assert!(carrier.is_consistent());
        }
    }
});
