//! Which files code may open that it does not name: through a package that no table knows, or the environment.

use super::Rules;
use crate::{
    graph::{Edges, Fact, UseSite, unit::Use},
    select::readers::is_test_code,
};

impl Rules<'_> {
    /// A package may search any folder that it is given. Test code that climbs to the repository does so to hand it on.
    pub(super) fn unnamed_files(&self, site: UseSite, uses: &[Use], out: &mut Edges) {
        let source = self.program[site.source];
        let ways_out = Fact::LeavesOutput | Fact::ShortensPath;
        // Compiled code has no usings to tell by, and the widest reading trusts none.
        let is_unknown = self.widest || source.unit.compiled || self.program.imports_unfamiliar_code(site);
        if is_unknown {
            out.facts(Fact::UsesUnknownCode);
        }
        if !source.unit.facts.intersects(ways_out) {
            return;
        }
        let is_in_tests = is_test_code(&self.program.projects[source.project]);
        for facts in uses.iter().map(|found| source.unit.facts_of(found)) {
            // The product reads many variables that hold no path. One that it opens a file beside may.
            if facts.contains(Fact::ReadsVariable) && (is_in_tests || source.unit.facts.contains(Fact::OpensFiles)) {
                out.facts(Fact::IsGivenPath);
            }
            let seeks = is_in_tests || is_unknown && facts.contains(Fact::IsGivenPath);
            if seeks && facts.intersects(ways_out) && !facts.contains(Fact::TakesSnapshot) {
                out.facts(Fact::SeeksRepository);
            }
        }
    }
}
