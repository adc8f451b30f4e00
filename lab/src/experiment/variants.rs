//! From source to measurements for several variants: all are built, then timed in turn, then traced.

use std::path::{Path, PathBuf};
use std::time::Duration;

use stridescope_analyzer::compare::{Failure, Stage};
use stridescope_store::scratch::Scratch;
use stridescope_store::secrets::Secrets;
use stridescope_tracer::signals::{Interrupted, Interruption};

use super::{
    Build, Guard, Job, Outcome, Repeats, Series, Setting, Template, TemplateError, Value, interleave,
    without_source,
};

/// Tracing is tens of times slower than a native run.
const TRACE_TIME_FACTOR: u32 = 50;
const OUTPUT_BYTES: usize = 16 << 20;
const PLACEHOLDERS: [&str; 4] = ["compiler", "flags", "exe", "dir"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Variant {
    pub compiler: Option<String>,
    pub flags: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct MeasuredVariant {
    pub label: String,
    pub build_command: String,
    pub series: Series,
    pub trace: Option<PathBuf>,
    pub failure: Option<Failure>,
    /// An earlier variant whose program has the same bytes and is run in the same way.
    pub same_program_as: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    #[error("in {0}: {1}")]
    Template(&'static str, TemplateError),
    #[error("{0}")]
    Invalid(String),
    #[error("cannot create a folder for the builds in {0}: {1}; give another with --keep")]
    Folder(PathBuf, std::io::Error),
}

#[derive(Debug)]
pub struct Experiment {
    build: Template,
    build_text: String,
    run: Template,
    variants: Vec<Variant>,
    folder: PathBuf,
    /// Removed with the experiment, while signals are still caught.
    _temporary: Option<Scratch>,
    interruption: Interruption,
    pub repeats: usize,
    /// For each build and each native run.
    pub time_limit: Duration,
    /// The command that traces, up to but without `-o FILE -- PROGRAM`.
    pub tracer: Vec<String>,
    /// The command that guards the user's own build, as `stridescope study-helper guard` does.
    pub guard: Vec<String>,
}

/// A pipeline's status hides a crash, which the trace still shows.
fn hidden_failure(trace: &Path) -> Option<Failure> {
    let file = stridescope_store::TraceFile::open(trace).ok()?;
    let cause = file.facts().run.crash().or_else(|| file.facts().run.failure())?;
    Some(Failure { stage: Stage::Run, reason: format!("failed: {cause}"), log: String::new() })
}

impl Variant {
    /// Every compiler with every flag set. Either list may be empty.
    pub fn product(compilers: &[String], flag_sets: &[String]) -> Vec<Self> {
        let choices = |list: &[String]| {
            if list.is_empty() { vec![None] } else { list.iter().cloned().map(Some).collect() }
        };
        let with = |compiler: Option<String>| {
            choices(flag_sets).into_iter().map(move |flags| Self { compiler: compiler.clone(), flags })
        };
        choices(compilers).into_iter().flat_map(with).filter(|variant| *variant != Self::default()).collect()
    }

    /// From `clang -O3 -ffast-math`.
    pub fn from_command(text: &str) -> Self {
        let (compiler, flags) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        Self {
            compiler: Some(compiler.into()),
            flags: Some(flags.trim().into()).filter(|_| !flags.is_empty()),
        }
    }

    fn label(&self) -> String {
        let label =
            self.compiler.iter().chain(&self.flags).map(|part| part.trim()).collect::<Vec<_>>().join(" ");
        if label.is_empty() { "no flags".into() } else { label.trim().into() }
    }

    fn values(&self) -> [(&'static str, Value<'_>); 2] {
        [("compiler", &self.compiler), ("flags", &self.flags)]
            .map(|(name, words)| (name, Value::Words(words.as_deref().unwrap_or_default())))
    }
}

/// Catches the experiments whose variants could not differ, or would overwrite each other.
fn check(build: &Template, run: &Template, variants: &[Variant]) -> Result<(), String> {
    if variants.len() < 2 {
        return Err("there must be two variants or more; repeat --flags, --compiler or --variant".into());
    }
    let is_used = |name| build.uses(name) || run.uses(name);
    let compilers = variants.iter().filter(|variant| variant.compiler.is_some()).count();
    let has_flags = variants.iter().any(|variant| variant.flags.is_some());
    for (name, is_given) in [("compiler", compilers > 0), ("flags", has_flags)] {
        if is_given && !is_used(name) {
            return Err(format!("the variants set {{{name}}}, but no command uses it; put it into --build"));
        }
    }
    if is_used("compiler") && compilers < variants.len() {
        return Err("a command uses {compiler}, but a variant has none; give --compiler".into());
    }
    if !build.uses("exe") && !build.uses("dir") {
        return Err(
            "the variants would overwrite each other; make --build write to {exe}, or into {dir}".into()
        );
    }
    if !run.uses("exe") && !run.uses("dir") {
        return Err("--run does not start what was built; name it as {exe}, or as a file in {dir}".into());
    }
    if run.uses("exe") && !build.uses("exe") {
        return Err("--build does not write {exe}; name the program in --run, as in '{dir}/solver'".into());
    }
    let mut texts = variants.iter().flat_map(|variant| variant.compiler.iter().chain(&variant.flags));
    if let Some(text) = texts.find(|text| shlex::split(text).is_none()) {
        return Err(TemplateError::OpenQuote(text.clone()).to_string());
    }
    let admitted = |(name, value)| build.admits(name, value).and_then(|()| run.admits(name, value));
    variants.iter().flat_map(Variant::values).try_for_each(admitted).map_err(|error| error.to_string())
}

fn failure(stage: Stage, outcome: &Outcome) -> Option<Failure> {
    Some(Failure { stage, reason: outcome.failure()?, log: outcome.log() })
}

impl Experiment {
    /// Variants are built in the folders `1`, `2`, ... of `keep`, or else of a temporary folder.
    pub fn new(
        build: &str,
        run: &str,
        variants: Vec<Variant>,
        keep: Option<&Path>,
    ) -> Result<Self, ExperimentError> {
        let parse = |option, text| {
            Template::parse(text, &PLACEHOLDERS).map_err(|error| ExperimentError::Template(option, error))
        };
        let build_text = build.trim().to_owned();
        let (build, run) = (parse("--build", build)?, parse("--run", run)?);
        check(&build, &run, &variants).map_err(ExperimentError::Invalid)?;
        let interruption = Interruption::catch();
        let (folder, _temporary) = match keep {
            Some(folder) => {
                std::fs::create_dir_all(folder)
                    .map_err(|error| ExperimentError::Folder(folder.into(), error))?;
                // An earlier build's objects would spoil this one, and the files may not be ours to remove.
                if std::fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some()) {
                    let name = folder.display();
                    return Err(ExperimentError::Invalid(format!(
                        "{name} is not empty; remove it, or give --keep a new folder"
                    )));
                }
                (folder.into(), None)
            }
            None => {
                let made =
                    Scratch::new().map_err(|error| ExperimentError::Folder(std::env::temp_dir(), error))?;
                (made.path().into(), Some(made))
            }
        };
        let time_limit = Duration::MAX;
        Ok(Self {
            build,
            build_text,
            run,
            variants,
            folder,
            _temporary,
            interruption,
            repeats: 1,
            time_limit,
            tracer: Vec::new(),
            guard: Vec::new(),
        })
    }

    /// Whether a signal has come since the experiment was made.
    pub fn check(&self) -> Result<(), Interrupted> {
        self.interruption.check()
    }

    /// Everything runs in the current folder, whose own build is put back afterwards; a warning says where that
    /// failed. `progress` is told each stage of each variant as it begins.
    pub fn carry_out(
        &self,
        progress: &mut dyn FnMut(Stage, &str),
    ) -> Result<(Vec<MeasuredVariant>, Option<String>), Interrupted> {
        let setting = Setting::new(Path::new("."), self.time_limit);
        let mut guard = Guard::start(&self.guard, &self.build_text, &setting.sources, &self.folder);
        let (mut all, mut built): (Vec<MeasuredVariant>, Vec<(usize, Build, Job)>) = (Vec::new(), Vec::new());
        let labels: Vec<String> = self.variants.iter().map(Variant::label).collect();
        let secrets = Secrets::of_lines(labels.iter().map(String::as_str));
        for (index, variant) in self.variants.iter().enumerate() {
            let is_repeated = self.variants[..index].iter().any(|other| other.label() == variant.label());
            let label =
                if is_repeated { format!("{} #{}", variant.label(), index + 1) } else { variant.label() };
            let label = secrets.mask_command(&label);
            progress(Stage::Build, &label);
            // Names of equal length keep the programs' stacks aligned alike.
            let folder =
                self.folder.join(format!("{:01$}", index + 1, self.variants.len().to_string().len()));
            let build = guard.during(|| Build::run(&self.build, &variant.values(), &setting, &folder))?;
            let command = build.outcome.command.as_str();
            let build_command = Secrets::of_lines([command]).mask_command(command);
            let mut measured = MeasuredVariant { label, build_command, ..MeasuredVariant::default() };
            match build.failure.clone().map_or_else(|| build.job(&self.run, &variant.values()), Err) {
                Ok(job) => {
                    measured.same_program_as = self.twin(&build, &built);
                    let job = Job { time_limit: Some(self.time_limit), output_bytes: OUTPUT_BYTES, ..job };
                    built.push((index, build, job));
                }
                Err(reason) => {
                    let log = without_source(&build.outcome.log());
                    measured.failure = Some(Failure { stage: Stage::Build, reason, log });
                }
            }
            all.push(measured);
        }
        let jobs: Vec<Job> = built.iter().map(|(_, _, job)| job.clone()).collect();
        let repeats = Repeats { warm_ups: 1, timed: self.repeats };
        let timed = interleave(&jobs, repeats, &mut |job, _| progress(Stage::Run, &all[built[job].0].label))?;
        for ((index, build, job), series) in built.iter().zip(timed) {
            let measured = &mut all[*index];
            measured.failure = series.failed.as_ref().and_then(|run| failure(Stage::Run, run));
            measured.series = series;
            if measured.failure.is_none() {
                progress(Stage::Trace, &measured.label);
                let path = build.folder.join("trace.db");
                measured.failure = failure(Stage::Trace, &self.traced(job, &path).run()?);
                measured.failure = measured.failure.take().or_else(|| hidden_failure(&path));
                measured.trace = measured.failure.is_none().then_some(path);
            }
        }
        Ok((all, guard.restore()))
    }

    fn twin(&self, build: &Build, earlier: &[(usize, Build, Job)]) -> Option<usize> {
        let is_run_alike = !self.run.uses("flags") && !self.run.uses("compiler") && !self.build.uses("dir");
        let own = std::fs::read(&build.exe).ok().filter(|_| is_run_alike)?;
        let twin =
            earlier.iter().find(|(_, other, _)| std::fs::read(&other.exe).is_ok_and(|bytes| bytes == own));
        twin.map(|(index, ..)| *index)
    }

    fn traced(&self, job: &Job, path: &Path) -> Job {
        let output = ["-o".into(), path.to_string_lossy().replace('%', "%%"), "--".into()];
        let mut traced = job.under(self.tracer.iter().cloned().chain(output));
        traced.time_limit = self.time_limit.checked_mul(TRACE_TIME_FACTOR);
        traced
    }
}
