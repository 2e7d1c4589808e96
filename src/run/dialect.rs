//! How each runner is started, given its filter, and made to write a report.

use std::iter;

use camino::{Utf8Path, Utf8PathBuf};

use super::{
    mtp_arguments::{self, FILTER, TREE_FILTER},
    runsettings::RunSettings,
    trace, verbosity,
};
use crate::{
    formats::partitions::Fragment,
    model::project::{TestFramework, TestPlatform},
    msbuild::Dotnet,
    partition::filter,
    sys::{IoContext, Result},
};

const TEST_HOST: &str = "testhost.dll";
const XUNIT_ADAPTER: &str = "xunit.runner.visualstudio.testadapter.dll";
const TRX: &str = "report.trx";
const TRX_ARGUMENTS: [&str; 3] = ["--report-trx", "--report-trx-filename", TRX];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// xUnit v3's own runner, which every xUnit v3 assembly has, and which starts fastest.
    Xunit,
    Mtp,
    VsTest,
}

/// A fragment about to run.
pub struct Launch<'a> {
    pub fragment: &'a Fragment,
    pub module: &'a Utf8Path,
    pub workspace: &'a Utf8Path,
    /// The fragment's own, or a file that has the user's controls too.
    pub run_settings: Option<&'a Utf8Path>,
    /// Where the filter, the logs and the reports go.
    pub folder: &'a Utf8Path,
}

pub struct Invocation {
    /// For the assembly, or for VSTest's console.
    pub arguments: Vec<String>,
    /// None for a runner that has no reporter. Its results are in its `trace`.
    pub report: Option<Utf8PathBuf>,
    /// Whether the user's own filter may leave selected tests out, as it does in a full run.
    pub has_user_filter: bool,
}

impl Launch<'_> {
    pub fn host(&self) -> Host {
        let Fragment { runner, mtp_arguments, .. } = self.fragment;
        match (runner.framework, runner.platform) {
            // Only VSTest applies a .runsettings file to xUnit.
            (TestFramework::XunitV3, _)
                if self.run_settings.is_some() && self.has_beside(XUNIT_ADAPTER) && self.has_beside(TEST_HOST) =>
            {
                Host::VsTest
            }
            (TestFramework::XunitV3, _) if mtp_arguments::for_xunit(mtp_arguments).is_some() => Host::Xunit,
            (TestFramework::XunitV3, _) => Host::Mtp,
            (TestFramework::MsTest, _) if !self.can_write_trx() && self.has_beside(TEST_HOST) => Host::VsTest,
            (_, TestPlatform::Mtp) => Host::Mtp,
            (_, TestPlatform::VsTest) => Host::VsTest,
        }
    }

    /// Under `dotnet test`, tests run in the assembly's folder. Other runners go there by themselves.
    pub fn working_directory(&self) -> &Utf8Path {
        let stays = matches!(self.fragment.runner.framework, TestFramework::NUnit | TestFramework::Other);
        self.module.parent().filter(|_| stays && self.host() == Host::Mtp).unwrap_or(self.workspace)
    }

    /// Writes the files that the arguments name. `ids`, where the runner listed them, replace the filter.
    pub fn invocation(&self, ids: Option<&[String]>) -> Result<Invocation> {
        let user_settings = self.run_settings.map(Utf8Path::to_owned);
        let settings = user_settings.as_deref().map(RunSettings::read).transpose()?.unwrap_or_default();
        let reads_settings = self.host() == Host::VsTest
            || matches!(self.fragment.runner.framework, TestFramework::MsTest | TestFramework::NUnit);
        let has_user_filter = reads_settings && settings.has_filter_for(self.fragment.runner.framework)
            || self.host() != Host::VsTest && mtp_arguments::has_filter(&self.fragment.mtp_arguments);
        let (mut arguments, report) = match (self.host(), self.fragment.runner.framework) {
            (Host::Xunit, _) => self.xunit()?,
            (Host::VsTest, _) => self.vstest(settings)?,
            (Host::Mtp, TestFramework::XunitV3) => self.xunit_on_mtp()?,
            (Host::Mtp, TestFramework::NUnit) => self.nunit_on_mtp(settings)?,
            (Host::Mtp, _) => self.mtp(ids, user_settings)?,
        };
        if self.host() != Host::Xunit {
            arguments.extend(verbosity::arguments(self));
        }
        Ok(Invocation { arguments, report, has_user_filter })
    }

    /// Has TUnit list the tests that the user's own filter allows, since it takes no such filter beside ids.
    pub fn listing_arguments(&self) -> Vec<String> {
        let (user_filter, _) = mtp_arguments::split_off(&self.fragment.mtp_arguments, TREE_FILTER);
        let user_filter = Vec::from_iter(user_filter.iter().flat_map(|filter| words([TREE_FILTER, filter])));
        self.on_mtp(words(["--list-tests", "json"]), &user_filter)
    }

    fn xunit(&self) -> Result<Started> {
        let report = self.folder.join("report.xml");
        let mut lines = words(["-noColor", "-xml", report.as_str()]);
        lines.extend(verbosity::arguments(self));
        if self.fragment.report_trx {
            lines.extend(words(["-trx", self.folder.join(TRX).as_str()]));
        }
        lines.extend(filter::xunit_methods(self.fragment.filtered()).iter().flat_map(|it| words(["-method", it])));
        lines.extend(mtp_arguments::for_xunit(&self.fragment.mtp_arguments).unwrap_or_default());
        Ok((words(["@@", self.write("filter.rsp", &lines.join("\n"))?.as_str()]), Some(report)))
    }

    fn xunit_on_mtp(&self) -> Result<Started> {
        let has_rival = mtp_arguments::has_rival_xunit_filter(&self.fragment.mtp_arguments);
        let classes = if has_rival { &[] } else { self.fragment.filtered() };
        let mut arguments = self.response_file("--filter-method", &filter::xunit_methods(classes))?;
        arguments.extend(words(["--report-xunit-trx", "--report-xunit-trx-filename", TRX]));
        Ok((self.on_mtp(arguments, &self.fragment.mtp_arguments), Some(self.folder.join(TRX))))
    }

    fn nunit_on_mtp(&self, mut settings: RunSettings) -> Result<Started> {
        let (user_filter, extra) = mtp_arguments::split_off(&self.fragment.mtp_arguments, FILTER);
        settings.narrow_test_cases(&user_filter.unwrap_or_default());
        let report = self.configure_nunit(&mut settings);
        let mut arguments = words(["--settings", self.write("filter.runsettings", &settings.to_xml())?.as_str()]);
        if self.fragment.report_trx && self.can_write_trx() {
            arguments.extend(words(TRX_ARGUMENTS));
        }
        Ok((self.on_mtp(arguments, &extra), Some(report)))
    }

    fn mtp(&self, ids: Option<&[String]>, user_settings: Option<Utf8PathBuf>) -> Result<Started> {
        let classes = self.fragment.filtered();
        let framework = self.fragment.runner.framework;
        let user_arguments = &self.fragment.mtp_arguments;
        let switch = if framework == TestFramework::TUnit { TREE_FILTER } else { FILTER };
        let (user_filter, others) = mtp_arguments::split_off(user_arguments, switch);
        let mut extra = if classes.is_empty() { user_arguments.clone() } else { others };
        let mut arguments = match (ids, framework) {
            _ if classes.is_empty() => Vec::new(),
            (Some(ids), _) => self.response_file("--filter-uid", ids)?,
            (None, TestFramework::TUnit) => {
                self.response_file(switch, &[user_filter.unwrap_or_else(|| filter::tunit_tree(classes))])?
            }
            (None, _) => {
                let own = filter::test_case_filter(framework, classes);
                self.response_file(switch, &[user_filter.map(|user| format!("({user})&({own})")).unwrap_or(own)])?
            }
        };
        if let Some(file) = user_settings.filter(|_| framework == TestFramework::MsTest) {
            arguments.extend(words(["--settings", file.as_str()]));
        }
        let reporting: &[_] = if self.can_write_trx() { &TRX_ARGUMENTS } else { &trace::arguments(self.folder) };
        extra.retain(|argument| argument != reporting[0]);
        arguments.extend(reporting.iter().map(|&word| word.to_owned()));
        Ok((self.on_mtp(arguments, &extra), self.can_write_trx().then(|| self.folder.join(TRX))))
    }

    fn vstest(&self, mut settings: RunSettings) -> Result<Started> {
        let classes = self.fragment.filtered();
        let framework = self.fragment.runner.framework;
        let mut arguments = vec![self.module.to_string(), format!("--ResultsDirectory:{}", self.folder)];
        if framework != TestFramework::NUnit || self.fragment.report_trx {
            arguments.push(format!("--logger:trx;LogFileName={TRX}"));
        }
        if !classes.is_empty() {
            // A framework may rightly have none of the selected tests. The report tells.
            settings.set("RunConfiguration", "TreatNoTestsAsError", "false");
        }
        let report = match framework {
            TestFramework::NUnit => self.configure_nunit(&mut settings),
            _ => {
                settings.narrow_test_cases(&filter::test_case_filter(framework, classes));
                self.folder.join(TRX)
            }
        };
        arguments.push(format!("--Settings:{}", self.write("filter.runsettings", &settings.to_xml())?));
        Ok((arguments, Some(report)))
    }

    /// Returns the path of NUnit's own report. Its TRX has only display names, which may hide the method.
    fn configure_nunit(&self, settings: &mut RunSettings) -> Utf8PathBuf {
        if !self.fragment.filtered().is_empty() {
            settings.restate_for_nunit();
        }
        settings.narrow_nunit(&filter::nunit_where(self.fragment.filtered()));
        settings.set("NUnit", "AssemblySelectLimit", filter::NUNIT_NO_LIMIT);
        settings.set("NUnit", "TestOutputXml", self.folder.as_str());
        settings.set("NUnit", "TestOutputXmlFileName", "report");
        settings.set("NUnit", "NewOutputXmlFileForEachRun", "false");
        self.folder.join("report.xml")
    }

    fn on_mtp(&self, mut arguments: Vec<String>, extra: &[String]) -> Vec<String> {
        arguments.extend(words(["--results-directory", self.folder.as_str()]));
        arguments.extend_from_slice(extra);
        arguments
    }

    /// Filters go in files, where no limit on the length of a command line applies.
    fn response_file(&self, switch: &str, values: &[String]) -> Result<Vec<String>> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let lines: Vec<_> =
            iter::once(switch.to_owned()).chain(values.iter().map(|value| format!("\"{value}\""))).collect();
        Ok(vec![format!("@{}", self.write("filter.rsp", &lines.join("\n"))?)])
    }

    fn write(&self, name: &str, text: &str) -> Result<Utf8PathBuf> {
        let path = self.folder.join(name);
        std::fs::write(&path, text).doing("write", &path)?;
        Ok(path)
    }

    fn can_write_trx(&self) -> bool {
        self.has_beside("Microsoft.Testing.Extensions.TrxReport.dll")
    }

    fn has_beside(&self, file: &str) -> bool {
        self.module.with_file_name(file).is_file()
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

/// The arguments and the report.
type Started = (Vec<String>, Option<Utf8PathBuf>);

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
