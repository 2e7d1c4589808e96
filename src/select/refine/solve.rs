//! Runs the shared linker and solver over the carriers that a test project loads.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    Build, CompiledPlan, Doubt, Program, bodies,
    causes::{Causes, Proof},
    verdict::Verdict,
};
use crate::{
    carrier,
    formats::{
        carrier::Carrier,
        inputs::{DataImpact, Impact, Outcome, SourceImpact},
        refinement::Kept,
        selection::{AnalysisDepth, SelectionKind, SymbolChange},
    },
    graph::{Fact, Facts, unit::Unit},
    model::project::ProjectId,
    select::{Analysis, Change, ProjectCode, SourceFile, documentation},
};

/// The unit of each distinct carrier, by the carrier's address.
pub struct Units(BTreeMap<usize, Arc<Unit>>);

impl Units {
    pub fn of(compiled: &CompiledPlan) -> Self {
        let builds = compiled.builds.values().flatten().flatten();
        let programs = builds.flat_map(|build| build.base.iter().map(|base| &base.0).chain([&build.program]));
        let distinct: BTreeMap<_, _> =
            programs.flatten().map(|(_, carrier)| (Arc::as_ptr(carrier).addr(), carrier)).collect();
        Self(distinct.into_par_iter().map(|(address, carrier)| (address, Arc::new(carrier::lower(carrier)))).collect())
    }

    fn get(&self, carrier: &Arc<Carrier>) -> Arc<Unit> {
        self.0[&Arc::as_ptr(carrier).addr()].clone()
    }
}

pub fn solve(
    compiled: &CompiledPlan,
    units: &Units,
    causes: &Causes,
    builds: &[Build],
    proof: Proof,
) -> Result<Verdict, Doubt> {
    let solver = Solver { compiled, units, causes };
    let mut verdicts = Vec::new();
    for build in builds {
        let verdict = match &build.base {
            Some((base, [other_files_before, other_files_now])) if proof == Proof::Base => {
                let has_same_files = other_files_before.is_some() && other_files_before == other_files_now;
                check_comparable(compiled, &build.program, base, has_same_files)?;
                solver.against_base(&build.program, base)?
            }
            _ => solver.by_body_edits(&build.program)?,
        };
        verdicts.push(verdict);
    }
    Ok(verdicts.into_iter().reduce(Verdict::merge).unwrap_or_default())
}

/// Two builds can be compared member by member only if all else is equal, since the hashes of members say nothing of
/// packages, resources or the attributes that steer the runtime.
fn check_comparable(
    compiled: &CompiledPlan,
    head: &Program,
    base: &Program,
    has_same_files: bool,
) -> Result<(), Doubt> {
    if !has_same_files {
        return Err(Doubt::new(
            Kept::OutputChanged,
            "a package, a copied file or a runtime setting differs from the base",
        ));
    }
    for (id, before) in base {
        if !head.iter().any(|(own_id, now)| own_id == id && now.hash == before.hash) {
            let name = &compiled.graph[*id].assembly_name;
            let detail = format!("{name} is no longer loaded, or has other resources or attributes");
            return Err(Doubt::new(Kept::OutputChanged, detail));
        }
    }
    Ok(())
}

struct Solver<'a> {
    compiled: &'a CompiledPlan<'a>,
    units: &'a Units,
    causes: &'a Causes<'a>,
}

impl Solver<'_> {
    fn by_body_edits(&self, program: &Program) -> Result<Verdict, Doubt> {
        if let Some(path) = self.causes.changed_but_not_in(program) {
            return Err(Doubt::new(
                Kept::NotDecided,
                format_args!("{path} has changed, and is not among the assemblies that it loads"),
            ));
        }
        let mut edited = Vec::new();
        for (id, carrier) in program {
            let path = &self.compiled.graph[*id].path;
            edited.push((*id, bodies::edited_members(self.causes, self.compiled.files, path, carrier)?));
        }
        let code = self.code(program, &[]);
        let analysis = Analysis::new(self.compiled.graph, &code, self.depth());
        let linked = analysis.program();
        let members = edited.iter().flat_map(|(id, members)| {
            linked.sources_in(*id).flat_map(|source| members.iter().map(move |&index| linked.member_at(source, index)))
        });
        let changes: Vec<_> = members.map(|member| Change::body(&analysis, member)).collect();
        // A selection of less than the project says for itself whether its tests read a changed file.
        let is_whole = self.causes.selections.iter().any(|selection| selection.kind == SelectionKind::Project);
        self.verdict(&analysis, program, &changes, is_whole)
    }

    fn against_base(&self, program: &Program, base: &Program) -> Result<Verdict, Doubt> {
        let differs = |one: &&(ProjectId, Arc<Carrier>), others: &Program| {
            others.iter().all(|other| !Arc::ptr_eq(&one.1, &other.1))
        };
        let ghosts: Vec<_> = base.iter().filter(|before| differs(before, program)).cloned().collect();
        let sources = program.iter().filter(|now| differs(now, base)).map(|&(project, _)| SourceImpact {
            project,
            file: self.compiled.graph[project].path.clone(),
            at_base: ghosts.iter().any(|ghost| ghost.0 == project),
            at_head: true,
        });
        let code = self.code(program, &ghosts);
        let analysis = Analysis::new(self.compiled.graph, &code, self.depth());
        let mut changes = analysis.changes(&Impact { sources: sources.collect(), ..Impact::default() });
        let has_new_version = |(id, before): &(ProjectId, Arc<Carrier>)| {
            program.iter().any(|now| now.0 == *id && now.1.version_hash != before.version_hash)
        };
        let mut facts = Facts::empty();
        facts.set(Fact::ReadsAssembly, ghosts.iter().any(has_new_version));
        // A generator shows in what it wrote, but a program that tests start shows nowhere.
        facts.set(Fact::Launches, self.causes.changed_but_not_in(program).is_some());
        let mut nodes = facts.nodes().collect::<Vec<_>>();
        // No assembly shows an edit of a documentation comment, so any changed project may have written another file.
        for path in self.causes.inputs().flat_map(|input| &input.projects).collect::<BTreeSet<_>>() {
            if let Some(project) = self.compiled.graph.find(path) {
                nodes.extend(documentation::readers_of_file(analysis.program(), project));
            }
        }
        if let Some(source) = analysis.program().sources_in(self.causes.project).next().filter(|_| !nodes.is_empty()) {
            changes.push(Change::new(
                analysis.program(),
                source,
                String::new(),
                (0, 0),
                SymbolChange::Declaration,
                nodes,
            ));
        }
        self.verdict(&analysis, program, &changes, true)
    }

    /// Each assembly is one file of its project, under the project's own path.
    fn code(&self, head: &Program, base: &[(ProjectId, Arc<Carrier>)]) -> Vec<ProjectCode> {
        let graph = self.compiled.graph;
        let file = |(id, carrier): &(ProjectId, _)| SourceFile {
            path: graph[*id].path.clone(),
            unit: self.units.get(carrier),
        };
        let mut code = vec![ProjectCode::default(); graph.projects.len()];
        for assembly in head {
            code[assembly.0.index()].head.push(file(assembly));
        }
        for assembly in base {
            code[assembly.0.index()].base.push(file(assembly));
        }
        code
    }

    fn depth(&self) -> AnalysisDepth {
        self.compiled.plan.analysis_depth.max(AnalysisDepth::Balanced)
    }

    fn verdict(
        &self,
        analysis: &Analysis,
        program: &Program,
        changes: &[Change],
        with_readers: bool,
    ) -> Result<Verdict, Doubt> {
        let project = self.causes.project;
        let files = self
            .compiled
            .plan
            .inputs
            .input_outcomes
            .iter()
            .filter(|input| with_readers && input.outcome != Outcome::Ignored);
        let data: Vec<_> = files
            .map(|input| DataImpact {
                file: input.path.clone(),
                spared_readers: Vec::new(),
                declared_readers: Vec::new(),
                named_with: None,
            })
            .collect();
        let classes = analysis.classes(project).into_iter().map(|class| (class.name.clone(), class)).collect();
        let mut verdict = Verdict { classes, ..Verdict::default() };
        verdict.is_complete = analysis.lists_all_tests(project) && verdict.can_stand_for(&program[0].1);
        for reach in analysis.reach(&[project], changes, &data).projects {
            if let Some((_, reason)) = reach.whole.first() {
                return Err(Doubt::new(
                    Kept::InventoryIncomplete,
                    format_args!("the assemblies leave its tests in doubt ({reason})"),
                ));
            }
            for hit in reach.hits {
                verdict.reached.entry(hit.class).or_default().extend(hit.method);
            }
        }
        Ok(verdict)
    }
}
