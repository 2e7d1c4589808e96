//! Trusted records in a store: `green-trees/OBLIGATION/RECORD/`, each with its artifacts.
//!
//! A record is named by its own hash, so publishers never collide, and a damaged or expired one blocks nothing.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::protocol::{check_record, read_record, settles};
use crate::{
    formats::{
        green_tree::{TreeIdentity, TrustedRecord, layout},
        trust::{Fingerprint, Objection, Refusal},
    },
    reuse::{
        judge::{Judged, Stop},
        stamp::stamped,
        store::{Put, Store, put_folder},
    },
};

/// A record that has been checked, with the folder of its artifacts.
pub struct Found {
    pub record: TrustedRecord,
    pub folder: Utf8PathBuf,
}

pub(super) fn key(record: &TrustedRecord) -> String {
    format!("{}/{}", shelf(&record.proposal.obligation.identity), Fingerprint::of(record).hex())
}

fn shelf(identity: &TreeIdentity) -> String {
    format!("green-trees/{}", identity.obligation_id.hex())
}

/// A record that settles the obligation. A store that cannot be read has none.
pub fn find(store: &Store, expected: &TreeIdentity, now: Timestamp) -> Result<Found, Refusal> {
    let shelf = shelf(expected);
    let mut refusal = Objection::Missing.because("no run has sealed this obligation");
    for name in store.list(&shelf).map_err(|error| Objection::Missing.because(error))? {
        match Found::open(&store.root().join(&shelf).join(name), expected, now) {
            Ok(found) => return Ok(found),
            Err(latest) => refusal = latest,
        }
    }
    Err(refusal)
}

/// Returns false, and adds nothing, if the obligation is settled already.
pub fn publish(store: &Store, record: &TrustedRecord, root: &Utf8Path, now: Timestamp) -> Judged<bool> {
    check_record(record, root, now)?;
    if find(store, &record.proposal.obligation.identity, now).is_ok() {
        return Ok(false);
    }
    copy(record, root, &store.path(&key(record))?)
}

/// Returns false if the same files were there. Other files stay, and are a collision.
pub(super) fn copy(record: &TrustedRecord, root: &Utf8Path, folder: &Utf8Path) -> Judged<bool> {
    let mut files = vec![(layout::RECORD, stamped(record))];
    for artifact in record.proposal.artifacts() {
        files.push((&artifact.path, artifact.read(root)?));
    }
    freeze(folder, &files)
}

pub(super) fn freeze(folder: &Utf8Path, files: &[(impl AsRef<str>, Vec<u8>)]) -> Judged<bool> {
    match put_folder(folder, files)? {
        Put::Different => Err(Stop::Refused(
            Objection::Collision.because(format_args!("{folder} holds other evidence; move it, or use a new folder")),
        )),
        put => Ok(put == Put::Created),
    }
}

impl Found {
    pub(super) fn open(folder: &Utf8Path, expected: &TreeIdentity, now: Timestamp) -> Result<Self, Refusal> {
        let file = super::inner(layout::RECORD).find(folder)?;
        let record = read_record(&file)?;
        settles(&record, folder, expected, now)?;
        Ok(Self { record, folder: folder.to_owned() })
    }
}
