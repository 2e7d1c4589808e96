//! How each runner is given its filter, and made to write a report.

use std::{ffi::OsString, iter};

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    installed::Installed,
    leniency,
    mtp_arguments::{self, CONFIG_FILE, FILTER, MINIMUM_TESTS, RESULTS_DIRECTORY, SETTINGS, TREE_FILTER},
    platform_pipe::PlatformPipe,
    runsettings::RunSettings,
    start::{Places, Start},
    trace, verbosity,
};
use crate::{
    formats::partitions::{ClassScope, Fragment},
    model::{
        project::{TestFramework, TestPlatform},
        test_start::TestMode,
    },
    msbuild::Dotnet,
    partition::filter,
    sys::{self, IoContext, Result},
};

pub const TRX: &str = "report.trx";
const REPORT_TRX: &str = "--report-trx";
/// From these versions of Microsoft Testing Platform, it reads response files, and its TRX names methods.
const READS_RESPONSE_FILES: (u32, u32) = (1, 5);
const TRX_NAMES_METHODS: (u32, u32) = (2, 2);
/// What Windows takes on a command line, less room for the other arguments.
const LONGEST_ARGUMENT: usize = 30_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// xUnit v3's own runner, which starts fastest. It stands in for the others where no setting tells them apart.
    Xunit,
    Mtp,
    VsTest,
}

/// A fragment about to run.
#[derive(Clone)]
pub struct Launch<'a> {
    pub fragment: &'a Fragment,
    pub module: &'a Utf8Path,
    pub workspace: &'a Utf8Path,
    /// The file that the project's mode applies, or one that has the user's controls too.
    pub run_settings: Option<Utf8PathBuf>,
    pub report_trx: bool,
    /// Where the filter, the logs and the reports go.
    pub folder: &'a Utf8Path,
    pub start: Start,
    pub installed: Installed<'a>,
    /// Whether xUnit's own runner must not stand in for the platform.
    pub insists_on_platform: bool,
    /// The variables that have the tests recorded.
    pub probes: Vec<(&'static str, OsString)>,
}

pub struct Invocation {
    /// For the test program, or for VSTest's console.
    pub arguments: Vec<String>,
    /// None for a runner whose report would not do. Its results are in its `trace`.
    pub report: Option<Utf8PathBuf>,
    /// Whether the user's own filter may leave selected tests out, as it does in a full run.
    pub has_user_filter: bool,
    /// The arguments name it, so it must outlive the process.
    _pipe: Option<PlatformPipe>,
}

impl<'a> Launch<'a> {
    pub fn new(fragment: &'a Fragment, module: &'a Utf8Path, workspace: &'a Utf8Path, folder: &'a Utf8Path) -> Self {
        let installed = Installed::beside(module);
        let mut start = Start::of(fragment, Places { workspace, module }, &installed);
        let run_settings = match start.mode {
            TestMode::VsTest => fragment.run_settings.as_ref().map(|path| path.under(workspace)),
            _ if reads_run_settings(fragment.runner.framework) => {
                mtp_arguments::take(&mut start.arguments, SETTINGS).map(|file| start.directory.join(file))
            }
            _ => None,
        };
        let report_trx = fragment.report_trx;
        let insists_on_platform = false;
        Self {
            fragment,
            module,
            workspace,
            run_settings,
            report_trx,
            folder,
            start,
            installed,
            insists_on_platform,
            probes: Vec::new(),
        }
    }

    pub fn host(&self) -> Host {
        let runner = self.fragment.runner;
        let settings = &self.fragment.start.settings;
        let is_on_vstest = self.start.mode == TestMode::VsTest;
        let has_vstest_settings = self.run_settings.is_some() || settings.needs_vstest();
        if runner.framework != TestFramework::XunitV3 {
            // In that mode only the user's own arguments for the platform can be here, and they ask for it.
            let moves =
                runner.platform == TestPlatform::Mtp && !self.start.arguments.is_empty() && !has_vstest_settings;
            return if is_on_vstest && !moves { Host::VsTest } else { Host::Mtp };
        }
        if is_on_vstest && has_vstest_settings && self.installed.has_vstest_for(runner.framework) {
            return Host::VsTest;
        }
        let needs_platform = mtp_arguments::for_xunit(&self.start.arguments).is_none()
            || self.insists_on_platform
            || !is_on_vstest && (settings.has_own_entry_point || self.installed.test_config().is_some())
            || !is_on_vstest && leniency::ignores_by_variable(self);
        if needs_platform && self.installed.has_platform() { Host::Mtp } else { Host::Xunit }
    }

    /// VSTest's console starts its test host in the assembly's folder by itself.
    pub fn working_directory(&self) -> Utf8PathBuf {
        match self.host() {
            Host::VsTest => self.places().project_folder(self.fragment),
            Host::Xunit | Host::Mtp => self.start.directory.clone(),
        }
    }

    /// Writes the files that the arguments name. `ids`, where the runner listed them, replace the filter.
    pub fn invocation(&self, ids: Option<&[String]>) -> Result<Invocation> {
        match self.host() {
            Host::Xunit => self.xunit(),
            Host::VsTest => self.vstest(),
            Host::Mtp => self.mtp(ids),
        }
    }

    /// Ids are the one exact way to filter TUnit.
    pub fn needs_ids(&self) -> bool {
        self.fragment.runner.framework == TestFramework::TUnit && !self.filtered_on_mtp().is_empty()
    }

    /// Has TUnit list the tests that the user's own filter allows, since it takes no such filter beside ids.
    pub fn listing_arguments(&self) -> Vec<String> {
        let (_, mut arguments) = mtp_arguments::split_off(&self.start.arguments, MINIMUM_TESTS);
        // The platform refuses to report on a run that only lists.
        let reports = |argument: &String| argument.starts_with("--report-") || argument.starts_with("--coverage");
        arguments = mtp_arguments::without(&arguments, reports);
        arguments.extend(words(["--list-tests", "json"]));
        self.with_results_directory(arguments)
    }

    fn xunit(&self) -> Result<Invocation> {
        // xUnit cannot write its own XML if a test prints the end of a CDATA section.
        let report = self.folder.join(TRX);
        let mut lines = words(["-noColor", "-trx", report.as_str()]);
        lines.extend(verbosity::arguments(self));
        let patterns = filter::xunit_patterns(self.fragment);
        let switch = if patterns.are_excluded { "-method-" } else { "-method" };
        lines.extend(patterns.names.iter().flat_map(|name| words([switch, name])));
        lines.extend(mtp_arguments::for_xunit(&self.start.arguments).unwrap_or_default());
        Ok(Invocation {
            arguments: words(["@@", self.write("filter.rsp", &lines.join("\n"))?.as_str()]),
            report: Some(report),
            has_user_filter: mtp_arguments::has_filter(&self.start.arguments),
            _pipe: None,
        })
    }

    fn mtp(&self, ids: Option<&[String]>) -> Result<Invocation> {
        let framework = self.fragment.runner.framework;
        let classes = self.filtered_on_mtp();
        let mut arguments = self.start.arguments.clone();
        let settings_file = self.run_settings.as_deref().filter(|_| reads_run_settings(framework));
        let settings = settings_file.map(RunSettings::read).transpose()?.unwrap_or_default();
        let has_user_filter = mtp_arguments::has_filter(&arguments)
            || settings.has_filter_for(framework)
            // One that the user named is not read here, and may hold a filter.
            || mtp_arguments::has(&arguments, SETTINGS)
            || self.config_chooses_tests();
        if !classes.is_empty() {
            // That number is meant for a run of the whole project.
            mtp_arguments::take(&mut arguments, MINIMUM_TESTS);
        }
        let mut pipe = None;
        let report = match framework {
            TestFramework::XunitV3 => {
                if !classes.is_empty() {
                    let patterns = filter::xunit_patterns(self.fragment);
                    let switch = if patterns.are_excluded { "--filter-not-method" } else { "--filter-method" };
                    arguments.extend(self.pass(switch, &patterns.names)?);
                }
                arguments.extend(self.pipe_arguments(pipe.insert(PlatformPipe::open()?)));
                self.ask_for_report(&mut arguments, Some("--report-xunit-trx"))
            }
            TestFramework::NUnit if !self.config_chooses_tests() => {
                Some(self.nunit_on_mtp(&mut arguments, settings, classes)?)
            }
            _ => {
                self.join_filters(&mut arguments, classes, ids)?;
                arguments.extend(settings_file.iter().flat_map(|file| words([SETTINGS, file.as_str()])));
                self.ask_for_report(&mut arguments, self.has_sound_trx().then_some(REPORT_TRX))
            }
        };
        if self.report_trx
            && framework != TestFramework::XunitV3
            && self.installed.has_trx_reporter()
            && !mtp_arguments::has(&arguments, REPORT_TRX)
        {
            arguments.push(REPORT_TRX.to_owned());
            if !mtp_arguments::has(&arguments, "--report-trx-filename") {
                arguments.extend(words(["--report-trx-filename", TRX]));
            }
        }
        arguments.extend(verbosity::arguments(self));
        Ok(Invocation { arguments: self.with_results_directory(arguments), report, has_user_filter, _pipe: pipe })
    }

    /// What etp's filter names. Empty if it would undo one of the user's, so that all that theirs allows must run.
    fn filtered_on_mtp(&self) -> &'a [ClassScope] {
        let has_rival = mtp_arguments::has_rival_filter(&self.start.arguments, self.fragment.runner.framework);
        if has_rival || self.config_chooses_tests() { &[] } else { self.fragment.filtered() }
    }

    /// Whether the platform's own reporter is there, and would name each test's method.
    pub fn has_sound_trx(&self) -> bool {
        self.installed.has_trx_reporter()
            && self.installed.has_platform_from(TRX_NAMES_METHODS)
            && self.fragment.runner.framework != TestFramework::NUnit
    }

    /// The testconfig.json that the platform reads.
    pub fn config_file(&self) -> Option<Utf8PathBuf> {
        let (named, _) = mtp_arguments::split_off(&self.start.arguments, CONFIG_FILE);
        named.map(|file| self.start.directory.join(file)).or_else(|| self.installed.test_config())
    }

    fn config_chooses_tests(&self) -> bool {
        // The platform names what is wrong with a file that cannot be read.
        let config = self.config_file().and_then(|file| sys::read_settings(&file).ok());
        config.is_some_and(|config| mtp_arguments::config_chooses_tests(&config))
    }

    fn pipe_arguments(&self, pipe: &PlatformPipe) -> Vec<String> {
        // A generated `Main` takes either switch, and the second leaves the runner printing what fails as it goes.
        if self.start.mode == TestMode::Platform && self.fragment.start.settings.has_own_entry_point {
            words(["--server", "dotnettestcli", "--dotnet-test-pipe", &pipe.name])
        } else {
            words(["--internal-msbuild-node", &pipe.name])
        }
    }

    /// Returns the path of the report.
    fn nunit_on_mtp(
        &self,
        arguments: &mut Vec<String>,
        mut settings: RunSettings,
        classes: &[ClassScope],
    ) -> Result<Utf8PathBuf> {
        if let Some(file) = mtp_arguments::take(arguments, SETTINGS) {
            settings = RunSettings::read(&self.start.directory.join(file))?;
        }
        settings.narrow_test_cases(&mtp_arguments::take(arguments, FILTER).unwrap_or_default());
        let mut report = self.configure_nunit(&mut settings, classes);
        if leniency::retries(self) {
            // A later try would overwrite the one report that holds every test. The adapter numbers them from 1.
            settings.set("NUnit", "NewOutputXmlFileForEachRun", "true");
            report.set_extension("1.xml");
        }
        arguments.extend(words([SETTINGS, self.write("filter.runsettings", &settings.to_xml())?.as_str()]));
        Ok(report)
    }

    /// For MSTest and TUnit, which take one filter: replaces the user's with one that only matches what both do.
    fn join_filters(&self, arguments: &mut Vec<String>, classes: &[ClassScope], ids: Option<&[String]>) -> Result<()> {
        let framework = self.fragment.runner.framework;
        if classes.is_empty() {
            return Ok(());
        }
        if framework == TestFramework::TUnit {
            if let Some(ids) = ids {
                mtp_arguments::take(arguments, TREE_FILTER);
                arguments.extend(self.pass("--filter-uid", ids)?);
            } else if !mtp_arguments::has(arguments, TREE_FILTER) {
                let tree = filter::tunit_tree(classes, self.fragment.start.needs_plain_filter);
                arguments.extend(self.pass(TREE_FILTER, &[tree])?);
            }
            return Ok(());
        }
        let own = filter::test_case_filter(framework, classes);
        if own.len() <= LONGEST_ARGUMENT || self.installed.has_platform_from(READS_RESPONSE_FILES) {
            let both = mtp_arguments::take(arguments, FILTER).map(|user| format!("({user})&({own})"));
            arguments.extend(self.pass(FILTER, &[both.unwrap_or(own)])?);
        }
        Ok(())
    }

    /// Asks for a TRX file with `switch`, and returns its path. Without a switch, or if the user has chosen where that
    /// file goes, it asks for the platform's log.
    fn ask_for_report(&self, arguments: &mut Vec<String>, switch: Option<&str>) -> Option<Utf8PathBuf> {
        if let Some(switch) = switch {
            let name_switch = format!("{switch}-filename");
            if !mtp_arguments::has(arguments, &name_switch) && !mtp_arguments::has(arguments, RESULTS_DIRECTORY) {
                arguments.retain(|argument| argument != switch);
                arguments.extend(words([switch, &name_switch, TRX]));
                return Some(self.folder.join(TRX));
            }
        }
        *arguments = mtp_arguments::without(arguments, |argument| argument.starts_with("--diagnostic"));
        arguments.extend(words(trace::arguments(self.folder)));
        None
    }

    fn vstest(&self) -> Result<Invocation> {
        let classes = self.fragment.filtered();
        let framework = self.fragment.runner.framework;
        let project = &self.fragment.start.settings;
        let places = self.places();
        let mut settings = self.run_settings.as_deref().map(RunSettings::read).transpose()?.unwrap_or_default();
        let mut inline_settings = Vec::from_iter(project.inline_settings.iter().map(|setting| places.fill(setting)));
        inline_settings.retain(|setting| !settings.take_inline_filter(setting));
        settings.narrow_test_cases(&places.fill(project.test_case_filter.as_deref().unwrap_or_default()));
        let has_user_filter = settings.has_filter_for(framework) || project.only_lists();

        let mut arguments = vec![self.module.to_string()];
        arguments.extend(self.fragment.start.platform_target.iter().map(|target| format!("--Platform:{target}")));
        arguments.extend(project.vstest_switches.iter().map(|switch| places.fill(switch)));
        let (results, trx) = match &project.results_directory {
            Some(directory) => (places.fill(directory), self.folder.join(TRX)),
            None => (self.folder.to_string(), TRX.into()),
        };
        arguments.push(format!("--ResultsDirectory:{results}"));
        if framework != TestFramework::NUnit || self.report_trx {
            arguments.push(format!("--logger:trx;LogFileName={trx}"));
        }
        if !classes.is_empty() {
            // A framework may rightly have none of the selected tests. The report tells.
            settings.set("RunConfiguration", "TreatNoTestsAsError", "false");
            inline_settings.retain(|setting| !setting.starts_with("RunConfiguration.TreatNoTestsAsError"));
        }
        let report = self.filter_on_vstest(&mut settings).unwrap_or(self.folder.join(TRX));
        arguments.push(format!("--Settings:{}", self.write("filter.runsettings", &settings.to_xml())?));
        arguments.extend(verbosity::arguments(self));
        if !inline_settings.is_empty() {
            arguments.push("--".to_owned());
            arguments.extend(inline_settings);
        }
        Ok(Invocation { arguments, report: Some(report), has_user_filter, _pipe: None })
    }

    /// Adds etp's filter to the settings. Returns the path of the report, if the adapter writes one of its own.
    pub fn filter_on_vstest(&self, settings: &mut RunSettings) -> Option<Utf8PathBuf> {
        let classes = self.fragment.filtered();
        match self.fragment.runner.framework {
            TestFramework::NUnit => Some(self.configure_nunit(settings, classes)),
            other => {
                settings.narrow_test_cases(&filter::test_case_filter(other, classes));
                None
            }
        }
    }

    /// Returns the path of NUnit's own report. Its TRX has only display names, which may hide the method.
    fn configure_nunit(&self, settings: &mut RunSettings, classes: &[ClassScope]) -> Utf8PathBuf {
        if !classes.is_empty() {
            settings.restate_for_nunit();
        }
        settings.narrow_nunit(&filter::nunit_where(classes));
        settings.set("NUnit", "AssemblySelectLimit", filter::NUNIT_NO_LIMIT);
        settings.set("NUnit", "TestOutputXml", self.folder.as_str());
        settings.set("NUnit", "TestOutputXmlFileName", self.module.file_stem().unwrap_or_default());
        settings.set("NUnit", "NewOutputXmlFileForEachRun", "false");
        self.nunit_report()
    }

    /// Older adapters name the report after the assembly, whatever they are asked.
    pub fn nunit_report(&self) -> Utf8PathBuf {
        self.folder.join(self.module.file_name().unwrap_or_default()).with_extension("xml")
    }

    fn with_results_directory(&self, mut arguments: Vec<String>) -> Vec<String> {
        if !mtp_arguments::has(&arguments, RESULTS_DIRECTORY) {
            arguments.extend(words([RESULTS_DIRECTORY, self.folder.as_str()]));
        }
        arguments
    }

    /// A switch with its values. Where it can, that goes in a file, to which no limit on a command line applies.
    fn pass(&self, switch: &str, values: &[String]) -> Result<Vec<String>> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let switch = iter::once(switch.to_owned());
        if !self.installed.has_platform_from(READS_RESPONSE_FILES) {
            return Ok(switch.chain(values.iter().cloned()).collect());
        }
        let lines = Vec::from_iter(switch.chain(values.iter().map(|value| format!("\"{value}\""))));
        Ok(vec![format!("@{}", self.write("filter.rsp", &lines.join("\n"))?)])
    }

    fn write(&self, name: &str, text: &str) -> Result<Utf8PathBuf> {
        let path = self.folder.join(name);
        std::fs::write(&path, text).doing("write", &path)?;
        Ok(path)
    }

    pub fn places(&self) -> Places<'a> {
        Places { workspace: self.workspace, module: self.module }
    }
}

/// That of the workspace's SDK. Asking `dotnet` costs as much as a short test run, and is needless with only one SDK.
pub fn vstest_console(dotnet: &Dotnet, workspace: &Utf8Path) -> Result<Utf8PathBuf> {
    const CONSOLE: &str = "vstest.console.dll";
    let sdks = dotnet.real_path().with_file_name("sdk").read_dir_utf8().into_iter().flatten().flatten();
    let consoles: Vec<_> = sdks.map(|sdk| sdk.path().join(CONSOLE)).filter(|console| console.is_file()).collect();
    match &consoles[..] {
        [only] => Ok(only.clone()),
        _ => Ok(dotnet.sdk(workspace)?.directory.join(CONSOLE)),
    }
}

/// Whether the framework takes a .runsettings file on Microsoft Testing Platform.
pub fn reads_run_settings(framework: TestFramework) -> bool {
    matches!(framework, TestFramework::MsTest | TestFramework::NUnit)
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
