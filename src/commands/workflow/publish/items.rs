//! The green tree and the build outputs.

use jiff::Timestamp;

use super::{Outcome, Publisher};
use crate::{
    formats::{
        build_outputs::{MANIFEST, OutputPublication},
        green_tree::{Proposal, SealPreparation, layout},
        publication::{ItemReason, ItemStatus},
        trust::{Objection, Refusal},
    },
    reuse::{
        build_outputs::{self, Destination},
        green_tree::{native, records},
        judge::{Judged, Stop, read_stamped},
        store::Store,
    },
    sys::{Digest, Result},
};

impl Publisher<'_> {
    pub(super) fn green_tree(&self) -> Result<Outcome> {
        let (Some(root), Some(store)) = (&self.options.green_tree_root, &self.options.trusted_store_root) else {
            let lacking = Outcome::lacking("--green-tree-root and --green-tree-trusted-store-root");
            return Ok(Outcome { status: ItemStatus::Failed, ..lacking });
        };
        let seal: SealPreparation = match read_stamped(&root.join(layout::SEAL)) {
            Err(refusal) if refusal.reason != Objection::Altered => {
                return Ok(Outcome::skipped(ItemReason::SealMissing, refusal.detail));
            }
            seal => seal.map_err(Stop::from)?,
        };
        let publish = || -> Judged<bool> {
            self.check_sealed(&seal.record.proposal)?;
            records::publish(&Store::at(store), &seal.record, root, Timestamp::now())
        };
        let obligation = &seal.record.proposal.obligation.identity.obligation_id;
        Ok(Outcome { sha256: Some(seal.record_sha256), ..Outcome::done(publish()?, obligation) })
    }

    fn check_sealed(&self, proposal: &Proposal) -> Result<(), Refusal> {
        let identity = &proposal.obligation.identity;
        let run = &self.receipt.run;
        Objection::Head.unless_equal("sealed head", &*identity.tested_head, &run.head_commit)?;
        Objection::Tree.unless_equal("sealed tree", &*identity.tested_tree, &run.head_tree)?;
        let sealed = native::sealed_receipt_sha256(proposal);
        let is_ours = sealed.is_none() || sealed == self.root.state.receipt_sha256;
        Objection::Terminal.unless(is_ours, "the seal is of another receipt; run `green-tree workflow finalize` again")
    }

    pub(super) fn build_outputs(&self) -> Result<Outcome> {
        let Some(manifest) = self.root.read_optional(MANIFEST)? else {
            return Ok(Outcome::skipped(ItemReason::ReuseOff, "the build did not use --build-output-reuse"));
        };
        let destination = Destination { store: None, capacity: self.options.build_output_capacity };
        let OutputPublication { published, already_present, failures, .. } =
            build_outputs::publish(self.root, &manifest, destination);
        let outcome = match (published + already_present, failures.is_empty()) {
            (_, true) => Outcome::done(published > 0, format_args!("{published} new, {already_present} there already")),
            (0, false) => Outcome::new(ItemStatus::Failed, failures.join("; ")),
            (_, false) => Outcome::new(ItemStatus::Incomplete, failures.join("; ")),
        };
        Ok(Outcome { sha256: Some(Digest::of_value(&manifest)), ..outcome })
    }
}
