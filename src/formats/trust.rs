//! What validation receipts, green trees and build certifications share: checked values, and reasons to refuse.

use std::{collections::BTreeMap, fmt, marker::PhantomData, ops::Deref, str::FromStr};

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor},
};

use super::schema;
use crate::{model::codes, sys::Digest};

schema!(pub RefusalSchema = "etp.trust-refusal.v1");

/// Declares text that is checked wherever it enters: in a file or on the command line.
macro_rules! checked_text {
    ($(#[$meta:meta])* $name:ident, $check:expr) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_text!(
    /// One line that is not blank. An unset variable of CI must never equal another unset one.
    Name,
    |text: &str| if text.trim().is_empty() || text.contains(char::is_control) { Err("expected one line of text that is not blank") } else { Ok(text.to_owned()) }
);

checked_text!(
    /// The full id of a git commit or tree.
    GitId,
    |text: &str| if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) { Ok(text.to_ascii_lowercase()) } else { Err("expected a full git id of 40 or 64 hexadecimal digits") }
);

checked_text!(
    /// `sha256:` and 64 hexadecimal digits.
    Fingerprint,
    |text: &str| text.strip_prefix("sha256:").unwrap_or(text).parse().map(|digest: Digest| format!("sha256:{digest}"))
);

impl Name {
    /// For text that etp itself supplies.
    pub fn fixed(text: &'static str) -> Self {
        Self(text.to_owned())
    }

    /// Git hosts ignore letter case in the name of a repository.
    pub fn is_repository(&self, other: &Self) -> bool {
        self.eq_ignore_ascii_case(other)
    }
}

impl Fingerprint {
    /// Of a value's canonical JSON.
    pub fn of(value: &impl Serialize) -> Self {
        Digest::of_value(value).into()
    }

    pub fn hex(&self) -> &str {
        self.0.trim_start_matches("sha256:")
    }
}

impl From<Digest> for Fingerprint {
    fn from(digest: Digest) -> Self {
        Self(format!("sha256:{digest}"))
    }
}

/// A number with one spelling: `4`, `4.0` and `40e-1` are all written `4`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Number(f64);

impl TryFrom<f64> for Number {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        // From here on, two different integers can be read as one.
        const EXACT_BELOW: f64 = (1u64 << 53) as f64;
        if number.abs() < EXACT_BELOW { Ok(Self(number)) } else { Err("this number is too large to be read exactly") }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 { serializer.serialize_i64(self.0 as i64) } else { serializer.serialize_f64(self.0) }
    }
}

/// A whole number from zero up, in any spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Count(pub usize);

impl TryFrom<f64> for Count {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let whole = number as u32;
        if f64::from(whole) == number { Ok(Self(whole as usize)) } else { Err("expected a whole number from 0 up") }
    }
}

/// Values by name. A name that is given twice is a fault, since one of its values would be lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Named<V>(pub BTreeMap<Name, V>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Named<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de>> Visitor<'de> for Entries<V> {
            type Value = Named<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object in braces")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Named<V>, A::Error> {
                let mut values = BTreeMap::new();
                while let Some((name, value)) = entries.next_entry::<Name, V>()? {
                    if values.insert(name.clone(), value).is_some() {
                        return Err(de::Error::custom(format_args!("the key `{name}` is given twice")));
                    }
                }
                Ok(Named(values))
            }
        }

        deserializer.deserialize_map(Entries(PhantomData))
    }
}

/// The time in which evidence counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Validity {
    pub from_utc: Timestamp,
    pub until_utc: Timestamp,
}

impl Validity {
    /// How far the clocks of two machines may differ.
    const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

    pub fn new(from_utc: Timestamp, hours: Count) -> Self {
        let until_utc = from_utc.checked_add(SignedDuration::from_hours(hours.0 as i64)).unwrap_or(Timestamp::MAX);
        Self { from_utc, until_utc }
    }

    pub fn check(self, now: Timestamp) -> Result<(), Refusal> {
        let Self { from_utc, until_utc } = self;
        Objection::NotYetValid.unless(from_utc.duration_since(now) <= Self::CLOCK_SKEW, format!("dated {from_utc}"))?;
        Objection::Expired.unless(now < until_utc, format!("it expired at {until_utc}"))
    }
}

codes! {
    #[derive(Default)]
    pub enum Verdict {
        /// Build and test as usual.
        #[default]
        Execute = "execute",
        Reuse = "reuse",
    }
}

codes! {
    /// How a job of CI ended.
    #[derive(JsonSchema)]
    pub enum LaneOutcome {
        Success = "success",
        Failure = "failure",
        Cancelled = "cancelled",
        Skipped = "skipped",
    }
}

/// Why evidence earns no skip. It is the whole output of a command that refuses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub schema_version: RefusalSchema,
    pub decision: Verdict,
    pub reason: Objection,
    pub detail: String,
}

/// The answer of a `decide` command. `actual` is none if the evidence could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision<Identity> {
    pub schema_version: DecisionSchema,
    pub decision: Verdict,
    pub reason: Option<Objection>,
    pub detail: Option<String>,
    pub expected: Identity,
    pub actual: Option<Identity>,
}

schema!(pub DecisionSchema = "etp.trust-decision.v1");

impl<Identity> Decision<Identity> {
    pub fn new(expected: Identity, actual: Option<Identity>, finding: Result<(), Refusal>) -> Self {
        let decision = if finding.is_ok() { Verdict::Reuse } else { Verdict::Execute };
        let (reason, detail) = finding.err().map(|refusal| (refusal.reason, refusal.detail)).unzip();
        Self { schema_version: DecisionSchema::Current, decision, reason, detail, expected, actual }
    }
}

codes! {
    pub enum Objection {
        Missing = "evidence-missing",
        Malformed = "evidence-malformed",
        Altered = "evidence-altered",
        Expired = "evidence-expired",
        NotYetValid = "evidence-not-yet-valid",
        Artifact = "artifact-mismatch",
        TooLarge = "artifact-limit-exceeded",
        Repository = "repository-mismatch",
        Head = "tested-head-mismatch",
        Tree = "tested-tree-mismatch",
        Contract = "validation-contract-mismatch",
        Scope = "validation-scope-mismatch",
        Policy = "policy-mismatch",
        Obligation = "obligation-mismatch",
        Lanes = "lane-set-mismatch",
        NotSuccessful = "validation-not-successful",

        NotSameDag = "authority-not-same-dag",
        RunEnded = "authority-run-not-in-progress",
        OtherRun = "authority-run-mismatch",
        OtherWorkflow = "authority-workflow-mismatch",
        UntrustedEvent = "authority-event-not-trusted",
        Fork = "authority-fork",
        DefinitionsChanged = "authority-definitions-changed",
        NeedsNotMet = "authority-needs-not-successful",
        AuthorityInvalid = "authority-invalid",
        Verifier = "verifier-identity-mismatch",
        Plan = "plan-evidence-rejected",
        Terminal = "terminal-evidence-rejected",
        Local = "local-incremental-not-certifiable",
        Collision = "publication-collision",
        NonceReused = "nonce-reused",
        NotSealed = "certification-not-sealed",
    }
}

impl Objection {
    /// Whether someone claimed more than they may, as opposed to a plain miss.
    pub fn is_breach(self) -> bool {
        self >= Self::NotSameDag
    }

    pub fn because(self, detail: impl ToString) -> Refusal {
        Refusal {
            schema_version: RefusalSchema::Current,
            decision: Verdict::Execute,
            reason: self,
            detail: detail.to_string(),
        }
    }

    pub fn unless(self, holds: bool, detail: impl ToString) -> Result<(), Refusal> {
        if holds { Ok(()) } else { Err(self.because(detail)) }
    }

    pub fn unless_equal<T: PartialEq + fmt::Display + ?Sized>(
        self,
        what: &str,
        actual: &T,
        expected: &T,
    ) -> Result<(), Refusal> {
        self.unless(actual == expected, format_args!("the {what} is {actual}, and not {expected}"))
    }
}

impl std::error::Error for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.detail, self.reason)
    }
}
