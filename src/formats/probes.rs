//! What etp asks of the recorder in a test process. The profiler compiles this file too, so it imports nothing.

use std::fmt::Write;

/// The variable that names the file of a [`ProbePlan`]. Each process writes its trace beside that file.
pub const PLAN_VARIABLE: &str = "ETP_PROBES";
pub const TRACE_EXTENSION: &str = "trace";
/// An empty file beside those says that the process has loaded a module of the plan.
pub const LOADED_EXTENSION: &str = "loaded";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProbePlan {
    pub modules: Vec<ProbedModule>,
    /// For every method of those modules, by its id.
    pub methods: Vec<Probe>,
    pub watches: Vec<Watch<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbedModule {
    pub path: String,
    /// The id of its first method. The others follow in the order of their rows.
    pub first_id: u32,
    pub method_count: u32,
}

/// What happens when a method runs, besides that it is noted. The hook reads this from the profiler's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Probe {
    pub flags: u32,
    /// With [`Probe::DELEGATE`], the id of the one method that makes a delegate of it.
    pub creator: u32,
    /// With [`Probe::RETURNS_TASK`], the token of `ValueTask` if it returns that. Else zero.
    pub boxed_as: u32,
}

/// The first four say when a method opens a *scope*, which collects all that runs below it. `Probe.cs` repeats them.
impl Probe {
    /// It may leave a result for other tests. Its caller is credited with the work too.
    pub const KEEPS: u32 = 1;
    /// The same, unless the test that calls it has made the delegate for itself.
    pub const DELEGATE: u32 = 2;
    /// The test framework calls it, and is not credited with the work.
    pub const OWNS: u32 = 4;
    /// The same, but only when the framework does call it.
    pub const OWNS_IF_FREE: u32 = 8;
    pub const TEST: u32 = 16;
    /// There is a scope for each class of `this`.
    pub const BY_CLASS: u32 = 32;
    /// It may hand work to other threads, so its scope must follow the execution context. If it opens none, then
    /// those around it must.
    pub const FLOWS: u32 = 64;
    /// It returns a task, and its work ends with that.
    pub const RETURNS_TASK: u32 = 128;
    /// It returns some other promise, so nobody knows when its work ends.
    pub const OUTLIVES_RETURN: u32 = 256;
    /// With [`Self::KEEPS`]: it keeps its result in `this`, so it opens no scope if the test has made that for itself.
    pub const IN_THIS: u32 = 512;
    /// A constructor of an object that has a method with [`Self::IN_THIS`] or [`Self::BY_MAKER`].
    pub const MAKES: u32 = 1024;
    /// With [`Self::KEEPS`]: it keeps its result in `this`, and has a scope for each test class that made such objects.
    pub const BY_MAKER: u32 = 2048;

    pub fn passes_this(self) -> bool {
        self.flags & (Self::BY_CLASS | Self::IN_THIS | Self::MAKES | Self::BY_MAKER) != 0
    }
}

/// A method of the class library through which code can observe something outside itself. All overloads count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch<Text> {
    pub assembly: Text,
    pub owner: Text,
    pub method: Text,
    pub observation: Observation,
    pub passes: Passes,
    /// Whether some runtimes do without it. If any other is missing, the traces are not to be trusted.
    pub is_optional: bool,
}

macro_rules! numbered {
    ($(#[$note:meta])* pub enum $name:ident { $($(#[$inner:meta])* $variant:ident,)+ }) => {
        $(#[$note])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$inner])* $variant),+ }

        impl $name {
            pub fn from_number(number: u32) -> Option<Self> {
                [$(Self::$variant),+].get(number as usize).copied()
            }
        }
    };
}

numbered! {
    /// `Observation.cs` repeats these, in this order.
    pub enum Observation {
        OpensFile,
        /// Opens a file in a way that discards what it held, or only adds to it.
        WritesFile,
        ChecksPath,
        ListsFolder,
        ReadsVariable,
        ReadsAllVariables,
        ReadsResource,
        ListsResources,
        ReadsTranslation,
        ReflectsOnType,
        ScansAssembly,
        FindsType,
        DescribesAssembly,
        /// Looks at an assembly's IL or its references.
        ReadsCode,
        ReadsLineNumbers,
        StartsProcess,
        MakesSocket,
        UsesSocket,
        LoadsAssembly,
        /// Calls a method with [`Probe::BY_MAKER`]. The subject and the detail name the scope that the call opens.
        Borrows,
    }
}

numbered! {
    /// Which arguments of a watched method tell what is observed. The text is its first string.
    pub enum Passes {
        Nothing,
        This,
        Text,
        /// The text, and the `FileMode` after it.
        TextAndMode,
        ThisAndText,
        /// Those, and the culture after the text.
        ThisTextAndCulture,
    }
}

impl ProbePlan {
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for ProbedModule { path, first_id, method_count } in &self.modules {
            let _ = writeln!(text, "module {first_id} {method_count} {path}");
        }
        for (id, Probe { flags, creator, boxed_as }) in
            self.methods.iter().enumerate().filter(|(_, probe)| probe.flags != 0)
        {
            let _ = writeln!(text, "method {id} {flags} {creator} {boxed_as}");
        }
        for watch in &self.watches {
            let [observation, passes] = [watch.observation as u32, watch.passes as u32];
            let Watch { assembly, owner, method, is_optional, .. } = watch;
            let _ = writeln!(text, "watch {observation} {passes} {is_optional} {assembly} {owner} {method}");
        }
        text
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut plan = Self::default();
        for line in text.lines() {
            let [kind, first, second, rest] = Vec::from_iter(line.splitn(4, ' ')).try_into().ok()?;
            let first: u32 = first.parse().ok()?;
            let second: u32 = second.parse().ok()?;
            match kind {
                "module" => {
                    plan.modules.push(ProbedModule { path: rest.to_owned(), first_id: first, method_count: second });
                    plan.methods.resize(first as usize + second as usize, Probe::default());
                }
                "method" => {
                    let (creator, boxed_as) = rest.split_once(' ')?;
                    let probe =
                        Probe { flags: second, creator: creator.parse().ok()?, boxed_as: boxed_as.parse().ok()? };
                    *plan.methods.get_mut(first as usize)? = probe;
                }
                "watch" => {
                    let words = Vec::from_iter(rest.split(' ').map(str::to_owned));
                    let [is_optional, assembly, owner, method] = words.try_into().ok()?;
                    let observation = Observation::from_number(first)?;
                    let passes = Passes::from_number(second)?;
                    let is_optional = is_optional.parse().ok()?;
                    plan.watches.push(Watch { assembly, owner, method, observation, passes, is_optional });
                }
                _ => return None,
            }
        }
        Some(plan)
    }
}
