//! Restates `--filter`, `--coverage` and the arguments after `--` as what a project could have asked for itself: run
//! settings, and arguments of the testing platform. The dialects then need not know where those came from.

use camino::Utf8PathBuf;

use super::{
    Executor,
    coverage::{self, Collector},
    delivery::Delivery,
    dialect::{Host, Launch, reads_run_settings},
    mtp_arguments::{self, FILTER, RESULTS_DIRECTORY},
    runner_arguments::{RunnerArguments, Setting},
    runsettings::RunSettings,
};
use crate::{
    model::{project::TestFramework, test_filter::TestFilter, test_start::TestMode},
    report::run_events::RunEvent,
    sys::{self, Result},
};

/// A launch with the user's controls worked in.
pub struct Controlled<'a, 'f> {
    pub launch: Launch<'a>,
    /// The filter, if the runner cannot read it. etp then picks from the runner's list of tests.
    pub unread_filter: Option<&'f TestFilter>,
    /// None if nothing asks the runner for files of the user's own.
    pub delivery: Option<Delivery>,
}

struct Draft<'a> {
    launch: Launch<'a>,
    /// The project's own file. The launch names it too, until the settings are edited.
    own_file: Option<Utf8PathBuf>,
    settings: RunSettings,
    /// Set by switches after `--`.
    delivery: Option<Delivery>,
}

pub fn apply<'a, 'f>(executor: &Executor<'f>, launch: Launch<'a>) -> Result<Controlled<'a, 'f>> {
    let options = executor.options;
    let id = &launch.fragment.id;
    let warn = |text: &str| (executor.events)(&RunEvent::Warning { text });
    let own_file = launch.run_settings.clone();
    let settings = own_file.as_deref().map(RunSettings::read).transpose()?.unwrap_or_default();
    let mut draft = Draft { launch, own_file, settings, delivery: None };

    draft.add_arguments(&options.runner_arguments);
    if options.coverage {
        draft.add_coverage(executor)?;
    }
    if let Some(unread) = draft.unread_arguments(&options.runner_arguments) {
        warn(&format!("the runner of {id} takes no {unread}, so it gets nothing from after --"));
    }
    let mut unread_filter = None;
    if let Some(filter) = &options.filter
        && !draft.add_filter(filter)
    {
        unread_filter = Some(filter);
    }
    if draft.launch.host() == Host::VsTest && draft.collects_on_vstest() {
        match coverage::packages(executor, &draft.launch) {
            Ok(folders) => coverage::add_search_folders(draft.edit(), folders.into_values()),
            // VSTest too runs the tests without a collector that it cannot find.
            Err(error) => warn(&format!("{id} runs without the collectors of its packages: {error}")),
        }
    }

    let delivery = draft.take_delivery();
    if let Some(file) = draft.launch.run_settings.as_ref().filter(|&file| Some(file) != draft.own_file.as_ref()) {
        sys::write_atomic(file, draft.settings.to_xml().as_bytes())?;
    }
    Ok(Controlled { launch: draft.launch, unread_filter, delivery })
}

impl Draft<'_> {
    fn edit(&mut self) -> &mut RunSettings {
        self.launch.run_settings = Some(self.launch.folder.join("controls.runsettings"));
        &mut self.settings
    }

    fn collects_on_vstest(&self) -> bool {
        !coverage::collectors_in(&self.settings).is_empty() || self.launch.fragment.start.settings.names_collector()
    }

    fn add_arguments(&mut self, arguments: &RunnerArguments) {
        match arguments {
            RunnerArguments::None => {}
            RunnerArguments::Switches(words) => self.add_switches(words),
            RunnerArguments::Settings(settings) => {
                for setting in settings {
                    add_setting(self.edit(), setting);
                }
            }
        }
    }

    /// etp passes its own folder and its own name for the TRX report, so the user's serve for copies.
    fn add_switches(&mut self, words: &[String]) {
        let (folder, mut words) = mtp_arguments::split_off(words, RESULTS_DIRECTORY);
        let mut trx = None;
        for switch in ["--report-trx", "--report-xunit-trx"] {
            if words.iter().any(|word| word == switch) {
                let (name, others) = mtp_arguments::split_off(&words, &format!("{switch}-filename"));
                words = others.into_iter().filter(|word| word != switch).collect();
                trx = Some(name.unwrap_or_else(|| format!("{}.trx", self.launch.fragment.id)));
            }
        }
        self.launch.report_trx |= trx.is_some();
        self.launch.start.arguments.extend(words);
        let folder = folder.map_or_else(|| self.usual_results_folder(), Utf8PathBuf::from);
        self.delivery = Some(Delivery { folder, trx });
    }

    /// The kind of arguments, if they mean nothing to this runner. One repository may have runners of both kinds.
    fn unread_arguments(&self, arguments: &RunnerArguments) -> Option<&'static str> {
        let is_on_vstest = self.launch.host() == Host::VsTest;
        let has_adapter = reads_run_settings(self.launch.fragment.runner.framework);
        match arguments {
            RunnerArguments::Switches(_) if is_on_vstest || self.xunit_lacks_switch() => {
                Some("switches of the testing platform")
            }
            RunnerArguments::Settings(_) if !is_on_vstest && !has_adapter => Some("run settings"),
            _ => None,
        }
    }

    /// xUnit's own runner has only a few of the platform's switches, and is all there is in a build without that.
    fn xunit_lacks_switch(&self) -> bool {
        self.launch.host() == Host::Xunit && mtp_arguments::for_xunit(&self.launch.start.arguments).is_none()
    }

    fn add_coverage(&mut self, executor: &Executor) -> Result<()> {
        let is_on_vstest = self.launch.host() == Host::VsTest;
        if is_on_vstest && coverage::collectors_in(&self.settings).iter().any(|name| coverage::measures(name)) {
            return Ok(());
        }
        match coverage::choose(executor, &self.launch)? {
            Collector::Extension { switch } => {
                if !self.launch.start.arguments.iter().any(|argument| argument == switch) {
                    self.launch.start.arguments.push(switch.to_owned());
                }
            }
            Collector::OfVsTest { name } => {
                self.launch.start.mode = TestMode::VsTest;
                coverage::turn_on(self.edit(), name);
            }
        }
        Ok(())
    }

    /// Returns false if the runner does not know the language of filters.
    fn add_filter(&mut self, filter: &TestFilter) -> bool {
        match (self.launch.host(), self.launch.fragment.runner.framework) {
            (Host::VsTest, _) => self.edit().narrow_test_cases(&filter.to_string()),
            (_, TestFramework::XunitV3 | TestFramework::TUnit) => return false,
            _ => {
                let (own, mut others) = mtp_arguments::split_off(&self.launch.start.arguments, FILTER);
                let both = own.map_or_else(|| filter.to_string(), |own| format!("({own})&({filter})"));
                others.extend([FILTER.to_owned(), both]);
                self.launch.start.arguments = others;
            }
        }
        true
    }

    fn take_delivery(&mut self) -> Option<Delivery> {
        let collects = match self.launch.host() {
            Host::VsTest => self.collects_on_vstest(),
            _ => self.launch.start.arguments.iter().any(|argument| coverage::is_switch(argument)),
        };
        self.delivery.take().or_else(|| collects.then(|| Delivery { folder: self.usual_results_folder(), trx: None }))
    }

    /// Where `dotnet test` puts results, unless a switch says otherwise.
    fn usual_results_folder(&self) -> Utf8PathBuf {
        if self.launch.host() != Host::VsTest {
            return "TestResults".into();
        }
        let project = self.launch.fragment.project_path.under(self.launch.workspace);
        match self.settings.find(&["RunConfiguration", "ResultsDirectory"]).map(|named| named.text.trim()) {
            None | Some("") => project.with_file_name("TestResults"),
            Some(named) => self.own_file.as_ref().unwrap_or(&project).with_file_name("").join(named.replace('\\', "/")),
        }
    }
}

fn add_setting(settings: &mut RunSettings, setting: &Setting) {
    match setting {
        Setting::Element { path, value } => {
            let path = Vec::from_iter(path.iter().map(String::as_str));
            settings.element(&path).text.clone_from(value);
        }
        Setting::Parameter { name, value } => {
            let parameters = &mut settings.element(&["TestRunParameters"]).children;
            parameters.retain(|parameter| parameter.attribute("name") != Some(name));
            let attributes = vec![("name".to_owned(), name.clone()), ("value".to_owned(), value.clone())];
            parameters.push(sys::Element { name: "Parameter".to_owned(), attributes, ..sys::Element::default() });
        }
    }
}
