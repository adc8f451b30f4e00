//! A sample's copy in a folder of its own, where a patch can change it.

use crate::corpus::Case;
use crate::support::{Folder, project_file, succeed};

pub struct Copy<'c> {
    pub folder: Folder,
    case: &'c Case,
}

impl<'c> Copy<'c> {
    pub fn of(case: &'c Case) -> Self {
        let folder = Folder::new();
        let copy = r#"mkdir src kernels && cp "$1"/harness.* kernels && cp "$1"/harness.* "$2" src"#;
        let paths = [project_file("samples/kernels"), project_file(&case.source)];
        succeed(folder.command("sh").args(["-c", copy, "sh"]).args(paths));
        Self { folder, case }
    }

    /// The shell's command that builds it.
    pub fn build(&self, program: &str) -> String {
        let flags = Vec::from_iter(self.case.flags.split(' ').filter(|own| *own != "-")).join(" ");
        let rest = format!("-g {flags} src/{} -o {program}", self.case.name());
        match self.case.name().rsplit('.').next().unwrap() {
            "rs" => format!("rustc --edition=2024 -O {rest}"),
            "c" => format!("gcc -O2 {rest} -lm -pthread"),
            "cpp" => format!("g++ -O2 {rest} -lm -pthread"),
            _ => format!("gfortran -O2 {rest} -lm -pthread"),
        }
    }

    pub fn run(&self, command: &str) {
        succeed(self.folder.command("sh").args(["-c", command]));
    }
}
