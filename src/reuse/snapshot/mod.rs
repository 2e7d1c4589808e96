//! Snapshots: the carriers of one green commit, kept in a store under
//! `REPOSITORY/etp-VERSION/FINGERPRINT/SCOPE/commits/COMMIT`.

pub mod promotion;
pub mod publish;
pub mod restore;

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    archive::{self, Files},
    store::key_step,
};
use crate::{
    build::carriers::Root,
    formats::{
        carrier_index::EvidenceVersion,
        snapshot::{PublicationProof, SnapshotKey, SnapshotMetadata, files},
    },
    model::CommitId,
    sys::{self, Digest, Encoding, Error, Result},
};

pub const DEFAULT_SCOPE: &str = "repository";
const VERSION_PREFIX: &str = "etp-";

/// An object whose metadata matches its proof.
pub struct Snapshot {
    pub folder: Utf8PathBuf,
    pub metadata: SnapshotMetadata,
    pub metadata_sha256: Digest,
}

impl Snapshot {
    /// Reads the metadata and its proof. The archive is left for [`Self::root`].
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        let bytes = sys::read_settings_bytes(&folder.join(files::METADATA))?;
        let metadata: SnapshotMetadata = sys::decode_document(&folder.join(files::METADATA), &bytes)?;
        let proof: PublicationProof = sys::read_document(&folder.join(files::PROOF))?;
        if proof != metadata.proof(&bytes) {
            return Err(damaged(folder, "its metadata does not match its proof"));
        }
        Ok(Self { folder: folder.to_owned(), metadata, metadata_sha256: proof.metadata_sha256 })
    }

    fn open_as(folder: &Utf8Path, key: &SnapshotKey) -> Result<Self> {
        let snapshot = Self::open(folder)?;
        if snapshot.metadata.key == *key {
            Ok(snapshot)
        } else {
            Err(damaged(folder, "it was published for another place"))
        }
    }

    pub fn root(&self) -> Result<Root> {
        let metadata = &self.metadata;
        let root = archive::unzip(&self.folder, &metadata.archive)?;
        let matches = Digest::of_value(&root.index) == metadata.content_sha256
            && root.index.carriers().len() == metadata.carrier_count
            && root.index.commit.as_ref() == Some(&metadata.key.commit);
        if matches { Ok(root) } else { Err(damaged(&self.folder, "its archive does not match its metadata")) }
    }
}

fn damaged(folder: &Utf8Path, cause: &str) -> Error {
    Error::file(folder, format!("this snapshot is damaged: {cause}; delete the folder, and publish it again"))
}

/// Makes the files of a snapshot. Equal carriers give equal bytes, which is how a second publisher sees that it agrees.
fn encode(
    key: SnapshotKey,
    root: &Root,
    settings_fingerprint: Option<Digest>,
    complete_workspace: bool,
) -> Result<(SnapshotMetadata, Files)> {
    let zip = archive::file(files::ARCHIVE, sys::write_zip(archive::files_of(root, Root::INDEX_FILE)?)?);
    let metadata = SnapshotMetadata {
        schema_version: Default::default(),
        key,
        evidence_compatibility_version: EvidenceVersion::CURRENT,
        archive: archive::artifact(&zip),
        content_sha256: Digest::of_value(&root.index),
        carrier_count: root.index.carriers().len(),
        settings_fingerprint,
        complete_workspace,
    };
    let bytes = sys::encode_document(Encoding::Json, &metadata);
    let proof = sys::encode_document(Encoding::Json, &metadata.proof(&bytes));
    Ok((metadata, vec![zip, archive::file(files::METADATA, bytes), archive::file(files::PROOF, proof)]))
}

/// The keys of a store, from the top down.
struct Keys {
    repository: String,
    version: String,
    scope: String,
}

impl Keys {
    fn of(key: &SnapshotKey) -> Self {
        let repository = key_step(key.repository.as_str());
        let version = format!("{repository}/{VERSION_PREFIX}{}", key_step(&key.etp_version));
        Self { scope: format!("{version}/{}/{}", key.input_fingerprint, key_step(&key.scope)), repository, version }
    }

    fn commits(&self) -> String {
        format!("{}/commits", self.scope)
    }

    fn object(&self, commit: &CommitId) -> String {
        format!("{}/{}", self.commits(), key_step(commit))
    }

    fn latest(&self) -> String {
        format!("{}/latest.txt", self.scope)
    }

    fn green_pointer(&self, branch: &str) -> String {
        format!("{}/green-branches/{}.json", self.version, Vec::from_iter(branch.split('/').map(key_step)).join("/"))
    }
}
