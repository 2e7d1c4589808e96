//! Decides which methods get which probes, and notes whether all of them did.

use std::{
    collections::{HashMap, HashSet},
    env, fs,
    ops::Range,
    path::{Path, PathBuf},
    process,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError, atomic::Ordering},
};

use crate::{
    ecma::{Body, Insertions, rewrite},
    probes::{LOADED_EXTENSION, PLAN_VARIABLE, ProbePlan, TRACE_EXTENSION},
    runtime::{FunctionId, MethodToken, ModuleId, Runtime},
    snippets::{self, Callee, SLOTS},
};

pub static PROFILER: OnceLock<Profiler> = OnceLock::new();

pub struct Profiler {
    pub runtime: Runtime,
    pub plan: ProbePlan,
    /// The real path of each module of the plan.
    paths: Vec<PathBuf>,
    trace_file: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    modules: HashMap<ModuleId, Module>,
    pub early_methods: Vec<u32>,
    has_run_own_code: bool,
    has_gaps: bool,
}

#[derive(Default)]
struct Module {
    /// The ids of its methods, if it is one of the repository.
    ids: Range<u32>,
    /// The arguments of the probe of each watched method.
    watched: HashMap<MethodToken, Vec<u8>>,
    /// Their precompiled code holds a watched method without its probe.
    inliners: HashSet<MethodToken>,
    probed: HashSet<MethodToken>,
    /// The token of each [`Callee`]'s signature, once it was needed.
    signatures: [Option<u32>; 4],
}

impl State {
    pub fn has_whole_trace(&self) -> bool {
        self.has_run_own_code && !self.has_gaps
    }
}

impl Module {
    fn id_of(&self, method: MethodToken) -> Option<u32> {
        let row = (method & 0x00ff_ffff).checked_sub(1)?;
        Some(self.ids.start + row).filter(|id| self.ids.contains(id))
    }

    fn wants_probes(&self, method: MethodToken) -> bool {
        self.id_of(method).is_some() || self.watched.contains_key(&method)
    }
}

impl Profiler {
    /// None in a process that is not to be recorded.
    pub fn start(runtime: Runtime) -> Option<Self> {
        // VSTest's console only passes the variables on to the process that runs the tests.
        if env::args_os().any(|argument| Path::new(&argument).ends_with("vstest.console.dll")) {
            return None;
        }
        let file = PathBuf::from(env::var_os(PLAN_VARIABLE)?);
        let plan = ProbePlan::parse(&fs::read_to_string(&file).ok()?)?;
        let paths = plan.modules.iter().map(|module| fs::canonicalize(&module.path).ok()).collect::<Option<_>>()?;
        let trace_file = file.with_file_name(format!("{}.{TRACE_EXTENSION}", process::id()));
        Some(Self { runtime, plan, paths, trace_file, state: Mutex::default() })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_module(&self, id: ModuleId) {
        let Some(path) = self.runtime.path_of(id).and_then(|path| fs::canonicalize(path).ok()) else { return };
        let mut module = Module::default();
        if let Some(index) = self.paths.iter().position(|planned| *planned == path) {
            let planned = &self.plan.modules[index];
            module.ids = planned.first_id..planned.first_id + planned.method_count;
            let _ = fs::write(self.trace_file.with_extension(LOADED_EXTENSION), []);
        }
        let name = path.file_stem().unwrap_or_default();
        let mut has_gaps = false;
        for watch in self.plan.watches.iter().filter(|watch| *watch.assembly == *name) {
            let mut is_found = false;
            for (method, signature) in self.runtime.overloads(id, &watch.owner, &watch.method).unwrap_or_default() {
                let Some(arguments) = snippets::observe_arguments(watch, signature) else { continue };
                if self.runtime.body(id, method).is_some() {
                    module.watched.insert(method, arguments);
                    module.inliners.extend(self.runtime.inliners(id, method));
                    is_found = true;
                }
            }
            has_gaps |= !is_found && !watch.is_optional;
        }
        let mut state = self.state();
        state.has_gaps |= has_gaps;
        if !module.ids.is_empty() || !module.watched.is_empty() {
            state.modules.insert(id, module);
        }
    }

    /// The runtime may give its id to another.
    pub fn remove_module(&self, id: ModuleId) {
        self.state().modules.remove(&id);
    }

    pub fn may_use_precompiled(&self, function: FunctionId) -> bool {
        !self.holds_for(function, |module, method| module.wants_probes(method) || module.inliners.contains(&method))
    }

    /// Whether it is still to get its probes. Inlined as it is, it would run unseen.
    pub fn needs_probes(&self, function: FunctionId) -> bool {
        self.holds_for(function, |module, method| module.wants_probes(method) && !module.probed.contains(&method))
    }

    fn holds_for(&self, function: FunctionId, condition: impl Fn(&Module, MethodToken) -> bool) -> bool {
        let Some((id, method)) = self.runtime.method_of(function) else { return false };
        self.state().modules.get(&id).is_some_and(|module| condition(module, method))
    }

    pub fn add_probes(&self, function: FunctionId) {
        let Some((module_id, method)) = self.runtime.method_of(function) else { return };
        // The lock is held throughout, or another thread could compile the old body for other type arguments.
        let mut guard = self.state();
        let state = &mut *guard;
        let Some(module) = state.modules.get_mut(&module_id) else { return };
        if !module.wants_probes(method) || !module.probed.insert(method) {
            return;
        }
        state.has_gaps |= self.rewrite(function, module).is_none();

        let Some(id) = module.id_of(method) else { return };
        if SLOTS[Callee::Hit as usize].load(Ordering::SeqCst) == 0 {
            state.early_methods.push(id);
        }
        if !state.has_run_own_code {
            // The hook fills the file when the process ends. If it stays empty, etp knows that a trace was lost.
            state.has_gaps |= fs::write(&self.trace_file, []).is_err();
            state.has_run_own_code = true;
        }
    }

    fn rewrite(&self, function: FunctionId, module: &mut Module) -> Option<()> {
        let (module_id, method) = self.runtime.method_of(function)?;
        // The runtime also compiles stubs for methods that have no IL, and those hide nothing.
        let Some(bytes) = self.runtime.body(module_id, method) else { return Some(()) };
        let id = module.id_of(method);
        let mut call = |callee: Callee, arguments: &[u8]| {
            let known = &mut module.signatures[callee as usize];
            if known.is_none() {
                *known = self.runtime.signature_token(module_id, callee.signature());
            }
            Some(callee.call(arguments, (*known)?))
        };
        let (at_start, before_return) = match id.map(|id| (id, self.plan.methods[id as usize])) {
            None => (call(Callee::Observe, &module.watched[&method])?, Vec::new()),
            Some((id, probe)) if probe.flags == 0 => (call(Callee::Hit, &snippets::number(id))?, Vec::new()),
            Some((id, probe)) => (
                call(Callee::Enter, &snippets::enter_arguments(probe, id))?,
                call(Callee::Exit, &snippets::exit_arguments(probe, id))?,
            ),
        };
        let insertions = Insertions { at_start: &at_start, before_return: &before_return, stack: snippets::STACK };
        let rewritten = rewrite(&Body::parse(bytes).ok()?, &insertions).ok()?;
        self.runtime.replace_body(function, &rewritten)
    }
}
