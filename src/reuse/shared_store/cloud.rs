//! A store in Amazon S3, Azure Blob Storage or Google Cloud Storage.
//!
//! Every request has a deadline. Once the service has failed to answer, the next requests fail at once, so a store that
//! is down costs a command one wait and not one for each object.

use std::{
    sync::{Mutex, OnceLock},
    thread,
    time::{Duration, Instant},
};

use futures_util::StreamExt;
use jiff::Timestamp;
use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion, aws::AmazonS3Builder,
    azure::MicrosoftAzureBuilder, gcp::GoogleCloudStorageBuilder, path::Path,
};
use tokio::runtime::Runtime;

use super::{Backend, Edit, Entry, LARGEST_OBJECT};
use crate::sys::{Error, Result};

/// For an answer, with its retries. A transfer gets a second more for each of [`SLOWEST_BYTES_A_SECOND`].
const PATIENCE: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_A_SECOND: u64 = 1 << 20;
/// How long a service that did not answer is left alone. The end of a long run tries it again.
const REST: Duration = Duration::from_secs(120);
/// Of the writers that collide, one wins each round.
const MOST_ROUNDS: u32 = 24;

#[derive(Clone, Copy)]
enum Service {
    S3,
    Azure,
    Google,
}

pub struct Cloud {
    service: Service,
    /// The scheme and the bucket or container.
    bucket: String,
    prefix: Path,
    /// Made on first use, since a job that lacks the credentials must still run its tests.
    client: OnceLock<Result<Client, String>>,
    /// When the service last failed to answer, and how.
    outage: Mutex<Option<(Instant, String)>>,
}

struct Client {
    objects: Box<dyn ObjectStore>,
    runtime: Runtime,
}

impl Cloud {
    pub fn at(address: &str) -> Result<Self> {
        let (scheme, rest) = address.split_once("://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        // An address shows in messages, so one that may hold a secret is not repeated.
        if bucket.contains(':') || address.contains(['?', '#']) {
            return Err(Error::usage(
                "a store's address takes no password, port or query; give credentials and endpoints in variables",
            ));
        }
        let refusal = || {
            Error::usage(format!(
                "{address} is no store; give a folder, s3://BUCKET/PREFIX, az://CONTAINER/PREFIX or gs://BUCKET/PREFIX"
            ))
        };
        let service = match scheme.to_ascii_lowercase().as_str() {
            _ if bucket.is_empty() => return Err(refusal()),
            "s3" => Service::S3,
            "az" => Service::Azure,
            "gs" => Service::Google,
            _ => return Err(refusal()),
        };
        let prefix = Path::parse(prefix).map_err(|_| refusal())?;
        let bucket = format!("{scheme}://{bucket}");
        Ok(Self { service, bucket, prefix, client: OnceLock::new(), outage: Mutex::new(None) })
    }

    fn client(&self) -> Result<&Client> {
        let client = self.client.get_or_init(|| self.connect().map_err(|error| error.to_string()));
        client.as_ref().map_err(|cause| Error::file(&self.bucket, format!("{cause}; check the store's variables")))
    }

    fn connect(&self) -> Result<Client, Box<dyn std::error::Error>> {
        // It fails only if a provider has been installed already.
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc compiles for minutes")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let retry = RetryConfig { max_retries: 3, retry_timeout: PATIENCE, ..RetryConfig::default() };
        let bucket = &self.bucket;
        let objects: Box<dyn ObjectStore> = match self.service {
            Service::S3 => Box::new(AmazonS3Builder::from_env().with_url(bucket).with_retry(retry).build()?),
            Service::Azure => Box::new(MicrosoftAzureBuilder::from_env().with_url(bucket).with_retry(retry).build()?),
            Service::Google => {
                Box::new(GoogleCloudStorageBuilder::from_env().with_url(bucket).with_retry(retry).build()?)
            }
        };
        Ok(Client { objects, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()? })
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}/{key}", self.prefix)).map_err(|error| Error::file(key, error))
    }

    /// Waits for a request that moves `bytes`. The inner error is the service's answer, and the outer one its silence.
    fn ask<T>(
        &self,
        bytes: u64,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<object_store::Result<T>> {
        let outage = || self.outage.lock().expect("noting an outage does not panic");
        if let Some((_, cause)) = outage().as_ref().filter(|(since, _)| since.elapsed() < REST) {
            return Err(Error::file(&self.bucket, cause));
        }
        let patience = PATIENCE + Duration::from_secs(bytes / SLOWEST_BYTES_A_SECOND);
        let cause = match self.client()?.runtime.block_on(async { tokio::time::timeout(patience, request).await }) {
            Ok(Err(error @ object_store::Error::Generic { .. })) => innermost_cause(&error),
            Ok(answer) => return Ok(answer),
            Err(_) => format!("no answer in {} s", patience.as_secs()),
        };
        let cause = format!("{cause}; check the store's address, endpoint and credentials");
        *outage() = Some((Instant::now(), cause.clone()));
        Err(Error::file(&self.bucket, cause))
    }

    fn refusal(&self, action: &str, path: &Path, error: object_store::Error) -> Error {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let cause = match error {
            PermissionDenied { .. } | Unauthenticated { .. } => "this job's credentials do not allow it".to_owned(),
            NotFound { .. } => "the bucket or container does not exist; create it".to_owned(),
            other => innermost_cause(&other),
        };
        Error::file(&self.bucket, format!("cannot {action} {path}: {cause}"))
    }

    fn get_with_version(&self, path: &Path) -> Result<Option<(Vec<u8>, UpdateVersion)>> {
        let found = match self.ask(0, self.client()?.objects.get(path))? {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(|error| self.refusal("read", path, error))?,
        };
        let size = found.meta.size;
        if size > LARGEST_OBJECT {
            return Err(Error::file(&self.bucket, format!("{path} is larger than any object of etp's; delete it")));
        }
        let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
        let bytes = self.ask(size, found.bytes())?.map_err(|error| self.refusal("read", path, error))?;
        Ok(Some((bytes.into(), version)))
    }

    /// Returns false if the object is not as `mode` expects.
    fn put_if(&self, path: &Path, bytes: Vec<u8>, mode: PutMode) -> Result<bool> {
        use object_store::Error::{AlreadyExists, Precondition};
        let is_conditional = mode != PutMode::Overwrite;
        let size = bytes.len() as u64;
        match self.ask(size, self.client()?.objects.put_opts(path, bytes.into(), mode.into()))? {
            Ok(_) => Ok(true),
            Err(AlreadyExists { .. } | Precondition { .. }) if is_conditional => Ok(false),
            Err(error) => Err(self.refusal("write", path, error)),
        }
    }
}

impl Backend for Cloud {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get_with_version(&self.path(key)?)?.map(|(bytes, _)| bytes))
    }

    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.put_if(&self.path(key)?, bytes.to_vec(), PutMode::Overwrite).map(drop)
    }

    fn update(&self, key: &str, edit: Edit) -> Result<()> {
        let path = self.path(key)?;
        for round in 1..=MOST_ROUNDS {
            let (old, version) = self.get_with_version(&path)?.unzip();
            let Some(new) = edit(old.as_deref())? else { return Ok(()) };
            if self.put_if(&path, new, version.map_or(PutMode::Create, PutMode::Update))? {
                return Ok(());
            }
            // Writers that wait for different times do not collide again.
            thread::sleep(Duration::from_millis((getrandom::u32().unwrap_or_default() % (30 * round)).into()));
        }
        Err(Error::file(&self.bucket, format!("other jobs keep changing {path}")))
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        let path = self.path(prefix)?;
        let mut listing = self.client()?.objects.list(Some(&path));
        let mut entries = Vec::new();
        while let Some(found) = self
            .ask(0, async { listing.next().await.transpose() })?
            .map_err(|error| self.refusal("list", &path, error))?
        {
            let Some(name) = found.location.as_ref().strip_prefix(&format!("{path}/")) else { continue };
            let written_at = Timestamp::from_second(found.last_modified.timestamp()).unwrap_or_default();
            entries.push(Entry { name: name.to_owned(), size: found.size, written_at });
        }
        Ok(entries)
    }

    fn delete(&self, key: &str) -> Result<()> {
        let path = self.path(key)?;
        // A refused deletion can look like an outage, and must not keep a job from the writes that it may make.
        let deletion = self.client()?.objects.delete(&path);
        match self.ask(0, async { Ok(deletion.await) })?.flatten() {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.refusal("delete", &path, error)),
        }
    }
}

/// The outer causes hold the request's address, and a service's answer may repeat its headers. Either can hold a token.
fn innermost_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(inner) => innermost_cause(inner),
        None => {
            error.to_string().split(['<', '{', '\n']).next().unwrap_or_default().trim_end_matches([' ', ':']).into()
        }
    }
}
