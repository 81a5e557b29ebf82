//! Collects tests, and skips those that this machine cannot run.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

use libtest_mimic::{Arguments, Trial};
use rasterkern::Device;

#[path = "path.rs"]
mod path;
use self::path::find;

/// A test fails by panicking or by returning any error.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Something that a test cannot run without.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// A GPU, real or emulated.
    Gpu,
    /// A GPU that is not the emulator, for work too large for that or for a sanitizer.
    RealGpu,
    /// No compute-sanitizer, which `xtask/assets/sanitize` announces in `RASTERKERN_SANITIZING`.
    NoSanitizer,
    /// The public rasters, in the folder that `RASTERKERN_TEST_DATA` names.
    Data,
    /// A program on the `PATH`.
    Program(&'static str),
    /// Something of GDAL's, which this release has or has not.
    Gdal(bool),
    /// The emulated driver, in the folder that `RASTERKERN_EMULATOR` names.
    Emulator,
    /// Leave to mount a small disk in a namespace of the test's own.
    Mounts,
}

static GPU: LazyLock<rasterkern::Result<Device>> = LazyLock::new(|| Device::gpu(0));

impl Need {
    /// Whether `cargo xtask` provides it on any machine.
    fn is_set_up(self) -> bool {
        matches!(self, Self::Program(_) | Self::Emulator)
    }

    fn is_met(self) -> bool {
        match self {
            Self::Gpu => GPU.is_ok(),
            Self::RealGpu => {
                Self::NoSanitizer.is_met() && GPU.as_ref().is_ok_and(|gpu| !is_emulated(gpu))
            }
            Self::NoSanitizer => env::var_os("RASTERKERN_SANITIZING").is_none(),
            Self::Data => data_folder().is_some(),
            Self::Program(name) => find(name).is_some(),
            Self::Gdal(has_it) => has_it,
            Self::Mounts => Command::new("unshare")
                .args(["--map-root-user", "--mount", "mount", "-t", "tmpfs", "none"])
                .arg(env::temp_dir())
                .output()
                .is_ok_and(|output| output.status.success()),
            Self::Emulator => emulator_folder().is_some(),
        }
    }
}

/// The Python that has the package which a script comes with. Needs that `Need::Program`.
pub fn python_of(script: &str) -> PathBuf {
    find(script).expect("the test needs the script").with_file_name("python3")
}

pub fn is_emulated(device: &Device) -> bool {
    device.to_string().contains("Emulator")
}

pub fn data_folder() -> Option<PathBuf> {
    folder("RASTERKERN_TEST_DATA")
}

pub fn emulator_folder() -> Option<PathBuf> {
    folder("RASTERKERN_EMULATOR")
}

fn folder(variable: &str) -> Option<PathBuf> {
    std::fs::canonicalize(env::var_os(variable)?).ok()
}

/// Tests are named after their functions, with `::cpu` or `::gpu` where they take a device.
#[derive(Default)]
pub struct Suite {
    trials: Vec<Trial>,
    needs: Vec<Need>,
}

impl Suite {
    /// Adds a test that runs once.
    pub fn once(&mut self, test: impl Fn() -> Outcome + Send + 'static) {
        self.add(name_of(&test), test);
    }

    /// Adds a test that runs in a process of its own, in which nothing may write to standard error.
    pub fn alone(&mut self, test: impl Fn() -> Outcome + Send + 'static) {
        let name = name_of(&test);
        if env::var_os("RASTERKERN_ALONE").is_some() {
            return self.add(name, test);
        }
        self.add(name.clone(), move || {
            let mut child = Command::new(env::current_exe()?);
            let run = child.args(["--exact", &name]).env("RASTERKERN_ALONE", "1").output()?;
            let [out, errors] = [&run.stdout, &run.stderr].map(|it| String::from_utf8_lossy(it));
            assert!(out.contains(" 1 passed") && errors.is_empty(), "{out}{errors}");
            Ok(())
        });
    }

    /// Adds a test that runs on the CPU and on the GPU.
    pub fn on_each_device(&mut self, test: impl Fn(&Device) -> Outcome + Copy + Send + 'static) {
        self.add(name_of(&test) + "::cpu", move || test(&Device::cpu()));
        self.on_gpu(test);
    }

    /// Likewise, a test that is too large for the emulator.
    pub fn on_real_devices(&mut self, test: impl Fn(&Device) -> Outcome + Copy + Send + 'static) {
        self.add(name_of(&test) + "::cpu", move || test(&Device::cpu()));
        self.needing(&[Need::RealGpu], |suite| suite.on_gpu(test));
    }

    /// Adds a test that runs on the GPU.
    pub fn on_gpu(&mut self, test: impl Fn(&Device) -> Outcome + Send + 'static) {
        let name = name_of(&test) + "::gpu";
        self.needing(&[Need::Gpu], |suite| suite.add(name, move || test(&GPU.clone()?)));
    }

    /// The tests that `register` adds have these needs.
    pub fn needing(&mut self, needs: &[Need], register: impl FnOnce(&mut Self)) {
        let before = self.needs.len();
        self.needs.extend(needs);
        register(self);
        self.needs.truncate(before);
    }

    fn add(&mut self, name: String, test: impl Fn() -> Outcome + Send + 'static) {
        let unmet = Vec::from_iter(self.needs.iter().copied().filter(|need| !need.is_met()));
        let is_strict = env::var_os("RASTERKERN_STRICT").is_some();
        self.trials.push(match unmet.first() {
            Some(&need) if is_strict && unmet.iter().all(|need| need.is_set_up()) => {
                Trial::test(name, move || Err(format!("it lacks only {need:?}").into()))
            }
            need => Trial::test(name, move || Ok(test()?)).with_ignored_flag(need.is_some()),
        });
    }

    /// Runs the tests that the command line selects. With `RASTERKERN_REQUIRE_GPU` set, having no GPU
    /// is a failure.
    pub fn run(self) -> ExitCode {
        if env::var_os("RASTERKERN_REQUIRE_GPU").is_some()
            && let Err(error) = &*GPU
        {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
        let mut arguments = Arguments::from_args();
        // compute-sanitizer loses track of launches, and then hangs, when tests run side by side.
        if !Need::NoSanitizer.is_met() {
            arguments.test_threads = Some(1);
        }
        libtest_mimic::run(&arguments, self.trials).exit_code()
    }
}

fn name_of<F>(test: &F) -> String {
    std::any::type_name_of_val(test).trim_start_matches("suite::").to_owned()
}
