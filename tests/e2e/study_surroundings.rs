//! What a study and `compare --build` leave alone: the user's own build, the shell, and the machine afterwards.

use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::study::{configure, study};
use crate::support::{CACHE, Folder, each, json_of, refusal, succeed, wait_until};

/// A program in `src` that prints `N`, which make has built with 1. `src/hang` makes it wait for ever.
fn made() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.join("src")).unwrap();
    let source = "#include <stdio.h>\n#include <unistd.h>\nint main(void) {\n  printf(\"%d\\n\", N);\n  \
                  if (N > 1 && !rename(\"src/hang\", \"started\")) pause();\n}\n";
    std::fs::write(folder.join("src/app.c"), source).unwrap();
    std::fs::write(folder.join("src/Makefile"), "CFLAGS = -DN=1\napp: app.o\n").unwrap();
    succeed(folder.command("make").args(["-C", "src"]));
    folder
}

fn products(folder: &Folder) -> [Option<(Vec<u8>, SystemTime)>; 2] {
    ["src/app", "src/app.o"]
        .map(|name| folder.join(name))
        .map(|path| Some((std::fs::read(&path).ok()?, path.metadata().ok()?.modified().ok()?)))
}

fn study_by_make(folder: &Folder) -> Command {
    let build = "build = 'cd src && make CFLAGS={flags} && date >> notes'";
    configure(folder, &format!("{build}\nrun = 'src/app'\nflags = ['-DN=2', '-DN=3']\nrepeats = 1"));
    folder.stridescope(&["study", "--only", "optimization"])
}

fn compare(folder: &Folder, build: &str, run: &str) -> Command {
    let mut command = folder.stridescope(&["compare", "--cache", CACHE, "--repeats", "1", "--build", build]);
    command.args(["--run", run, "--flags", "-DN=2", "--flags", "-DN=3"]);
    command
}

fn compare_by_make(folder: &Folder) -> Command {
    compare(folder, "make -C src CFLAGS={flags} && cp src/app {exe}", "{exe}")
}

#[test]
fn make_builds_every_variant_and_the_user_s_build_is_put_back() {
    let folder = made();
    let before = products(&folder);
    succeed(&mut study_by_make(&folder));
    let printed: Vec<String> = folder.column("SELECT stdout FROM study_commands WHERE purpose = 'timed'");
    assert!(printed == ["2\n", "3\n"] && products(&folder) == before, "{printed:?}");
    assert!(folder.join("src/notes").exists());

    let variants = json_of(compare_by_make(&folder).args(["--keep", "kept"]))["variants"].take();
    assert_eq!(each(&variants, "difference/expected")[1], "2");
    assert!(products(&folder) == before && folder.join("kept/2/program").exists());
    succeed(folder.command("make").args(["-q", "-C", "src"]));

    std::fs::remove_file(folder.join("src/app")).unwrap();
    succeed(&mut study_by_make(&folder));
    assert!(products(&folder) == [None, before[1].clone()]);
}

#[test]
fn only_what_is_compiled_is_remade_and_no_file_of_the_user_s_changes() {
    let folder = Folder::new();
    let write = |name: &str, text: &str| std::fs::write(folder.join(name), text).unwrap();
    let makefile = "CFLAGS = -DN=1\nPART = part.o\n\
                    app: app.c config.h table.h $(PART) bought.o\n\
                    \t$(CC) $(CFLAGS) app.c $(PART) bought.o -o $@\n\techo $(CFLAGS) > built-with\n\
                    $(PART):\n\t$(CC) $(CFLAGS) -c part.c\n\
                    config.h: ; echo '#define OWN 0' > $@\n\
                    table.h: generator\n\t./generator > $@\n\
                    generator: generator.c\n";
    write("Makefile", makefile);
    write("generator.c", "#include <stdio.h>\nint main(void) { puts(\"#define TABLE 0\"); }\n");
    write("part.c", "int part = N;\n");
    write("shop.c", "int bought = 9;\n");
    write(
        "app.c",
        "#include <stdio.h>\n#include \"config.h\"\n#include \"table.h\"\nextern int part, bought;\n\
         int main(void) { printf(\"%d %d %d %d %d\", N, part, OWN, TABLE, bought); }\n",
    );
    succeed(folder.command("sh").args(["-c", "cc -c shop.c -o bought.o && make"]));
    write("config.h", "#define OWN 42\n");
    write("table.h", "#define TABLE 7\n");
    let files = || {
        ["app", "part.o", "bought.o", "generator", "config.h", "table.h", "built-with"]
            .map(|name| folder.join(name))
            .map(|path| (std::fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap()))
    };
    let before = files();
    let build = "build = '''\nmake \\\n  CFLAGS={flags}\n'''";
    configure(&folder, &format!("{build}\nrun = './app'\nflags = ['-DN=2', '-DN=3']\nrepeats = 1"));
    study(&folder, &["--only", "optimization"]);
    let printed: Vec<String> = folder.column("SELECT stdout FROM study_commands WHERE purpose = 'timed'");
    assert_eq!(printed, ["2 2 42 7 9", "3 3 42 7 9"]);
    assert!(files() == before);
    assert_eq!(std::fs::read(folder.join(".stridescope/overwritten/built-with.1")).unwrap(), b"-DN=3\n");
}

#[test]
fn the_user_s_build_is_put_back_after_kill_9() {
    for start in [study_by_make, compare_by_make] {
        let folder = made();
        let before = products(&folder);
        std::fs::write(folder.join("src/hang"), "").unwrap();
        let mut child = start(&folder).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the first run", || folder.join("started").exists());
        assert!(products(&folder) != before);
        child.kill().and_then(|()| child.wait()).unwrap();
        wait_until("the user's build", || products(&folder) == before);
    }
}

#[test]
fn no_process_of_the_program_survives_kill_9() {
    for is_study in [true, false] {
        let folder = Folder::new();
        // One child stays in the group without the environment, and one keeps that and leaves the group.
        folder.script("child", "echo $$ >> ids; exec sleep 200");
        folder.script("app", "env -i ./child & setsid ./child & ./child; true");
        let mut command = match is_study {
            true => folder.stridescope(&["study", "--only", "sanity", "--", "sh", "-c", "./app | cat"]),
            false => compare(&folder, "cp app {exe} && : {flags}", "{exe} | cat"),
        };
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let ids = || std::fs::read_to_string(folder.join("ids")).unwrap_or_default();
        wait_until("three children", || ids().matches('\n').count() == 3);
        child.kill().and_then(|()| child.wait()).unwrap();
        let has_ended =
            |id: &str| std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default().is_empty();
        wait_until("the end of the children", || ids().lines().all(has_ended));
    }
}

#[test]
fn a_value_stays_text_after_a_comment_and_in_a_here_document_or_is_refused() {
    let folder = Folder::new();
    let sizes = "sizes = ['a; touch x', '$(touch x)']\nrepeats = 1";
    let run = "# it's\necho {size}\ncat <<END\n{size}\nEND\nsh -c 'echo {size}' # isn't it";
    configure(&folder, &format!("run = '''\n{run}\n'''\n{sizes}"));
    study(&folder, &["--only", "sizes"]);
    let printed: Vec<String> =
        folder.column("SELECT stdout FROM study_commands WHERE purpose = 'timed' ORDER BY 1");
    assert_eq!(printed, ["$(touch x)\n".repeat(3), "a; touch x\n".repeat(3)]);

    configure(&folder, &format!("run = 'echo echo {{size}} | sh'\n{sizes}"));
    assert!(refusal(&mut folder.stridescope(&["study"]), 2).contains("line 1: `run`: {size} stands in"));
    let said = refusal(&mut compare(&folder, "cc -DM=$(({flags})) -o {exe}", "{exe}"), 2);
    assert!(said.contains("in arithmetic") && !folder.join("x").exists(), "{said}");
}
