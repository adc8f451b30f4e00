//! What a new user reads and installs: help, completions, manual pages, the release archive and the tutorial.

use std::process::Command;

use crate::support::{CACHE, Folder, lacks, project_file, refusal, succeed, text};

const BINARY: &str = env!("CARGO_BIN_EXE_stridescope");

fn printed(command: &mut Command) -> String {
    text(&succeed(command).stdout)
}

/// The indented lines under a heading of `--help`.
fn under<'h>(heading: &str, help: &'h str) -> Vec<&'h str> {
    let rest = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
    rest.map_while(|line| line.strip_prefix("  ")).collect()
}

fn subcommands(folder: &Folder) -> Vec<String> {
    let help = printed(&mut folder.stridescope(&["--help"]));
    let names = under("Commands:", &help).into_iter().filter_map(|line| line.split(' ').next());
    let names: Vec<String> = names.filter(|name| *name != "help").map(String::from).collect();
    assert!(["run", "doctor", "man"].iter().all(|known| names.iter().any(|name| name == known)), "{help}");
    names
}

/// A shell that stops at the first failure, and finds the binary under its name.
fn shell(folder: &Folder, program: &str, script: &str) -> Command {
    let path = format!("{}:{}", BINARY.rsplit_once('/').unwrap().0, std::env::var("PATH").unwrap());
    let mut command = folder.command(program);
    command.args(["-ec", script]).env("PATH", path).env("HOME", folder.join(""));
    command
}

#[test]
fn every_help_has_examples_whose_options_exist() {
    // `--help` after the options makes the binary check them, and then do nothing.
    const ONLY_CHECK: &str = r#"
        set -o pipefail
        stridescope() {
            local words=()
            for word; do [ "$word" = -- ] && break; words+=("$word"); done
            command stridescope "${words[@]}" --help >/dev/null
        }
        mpirun() { shift 2; "$@"; }
        man() { cat; }
    "#;
    let folder = Folder::new();
    let check = |examples: &str| shell(&folder, "bash", &format!("{ONLY_CHECK}\n{examples}"));
    assert!(!check("stridescope run --no-such-option -- ./a").output().unwrap().status.success());
    for name in subcommands(&folder).into_iter().map(Some).chain([None]) {
        for option in ["-h", "--help"] {
            let help = printed(folder.stridescope(&[]).args(&name).arg(option));
            let examples = under("Example", &help).join("\n");
            assert!(
                examples.contains(&format!("stridescope {}", name.as_deref().unwrap_or("run"))),
                "{help}"
            );
            succeed(&mut check(&examples));
        }
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    const COMPLETE: &str = r#"
        source <(stridescope completions bash)
        read -r completer < <(complete -p stridescope | sed 's/.*-F \([^ ]*\).*/\1/')
        COMP_WORDS=("$0" "$@") COMP_CWORD=$#
        "$completer" "$0" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}"
    "#;
    let folder = Folder::new();
    let offers = |words: &[&str]| printed(shell(&folder, "bash", COMPLETE).arg("stridescope").args(words));
    assert_eq!(offers(&["ana"]), "analyze\n");
    assert_eq!(offers(&["compare", "--fail"]), "--fail-above\n");
    assert_eq!(offers(&["run", "--backend", "p"]), "probe perf-mem\n");
    let all = offers(&[""]);
    let commands: Vec<&str> = all.split_whitespace().filter(|word| !word.starts_with('-')).collect();
    assert_eq!(commands, [subcommands(&folder), vec!["help".into()]].concat(), "hidden ones stay hidden");
}

#[test]
fn zsh_accepts_its_script() {
    if lacks("zsh", "zsh") {
        return;
    }
    let load = "autoload -U compinit; compinit -uD; source <(stridescope completions zsh); echo $_comps[stridescope]";
    assert_eq!(printed(&mut shell(&Folder::new(), "zsh", &format!("set +e; {load}"))), "_stridescope\n");
}

#[test]
fn man_renders_a_page_for_every_command() {
    let folder = Folder::new();
    succeed(&mut folder.stridescope(&["man", "new folder/man1"]));
    let main = std::fs::read_to_string(folder.join("new folder/man1/stridescope.1")).unwrap();
    assert_eq!(printed(&mut folder.stridescope(&["man"])), main);
    let names = subcommands(&folder);
    assert_eq!(std::fs::read_dir(folder.join("new folder/man1")).unwrap().count(), names.len() + 1);
    let said = refusal(&mut folder.stridescope(&["man", "new folder/man1/stridescope.1"]), 2);
    assert!(said.contains("choose a writable folder"), "{said}");

    // Images for containers replace `man` by a script that only says so.
    if lacks("groff", "groff-base") || lacks("mandb", "man-db") {
        return;
    }
    for name in names.into_iter().map(Some).chain([None]) {
        let page = name.as_ref().map_or("stridescope".into(), |name| format!("stridescope-{name}"));
        let mut man = folder.command("man");
        man.args(["--warnings", "-M"]).arg(folder.join("new folder")).arg(&page);
        let output = succeed(man.env("MANWIDTH", "120").env("LC_ALL", "C"));
        assert_eq!(text(&output.stderr), "", "{page}");
        let (shown, help) = (text(&output.stdout), printed(folder.stridescope(&[]).args(&name).arg("-h")));
        let lines: Vec<&str> = shown.lines().map(str::trim).collect();
        assert!(["NAME", "SYNOPSIS", "EXAMPLES"].iter().all(|heading| lines.contains(heading)), "{shown}");
        assert!(under("Example", &help).iter().all(|example| lines.contains(&example.trim())), "{shown}");
    }
}

/// A release build takes many minutes, so a script in cargo's place reports the binary under test.
#[test]
fn the_release_archive_installs_whole() {
    let folder = Folder::new();
    let artifact = serde_json::json!({
        "package_id": "registry+index#leaf@1.0.0",
        "manifest_path": folder.join("leaf-1.0.0/Cargo.toml"),
        "executable": BINARY,
    });
    folder.script("cargo", &format!("echo \"$*\" > \"$HOME/arguments\"; echo '{artifact}'"));
    let script = r#"
        mkdir leaf-1.0.0 prefix
        echo 'license = "Zlib"' > leaf-1.0.0/Cargo.toml
        echo 'Copyright of leaf' > leaf-1.0.0/LICENSE.md
        archive=$(PATH=$PWD:$PATH CARGO_TARGET_DIR='the target' "$0" --no-default-features)
        tar -xzf "$archive" --strip-components=1 -C prefix
        cd 'the target/dist'
        sha256sum --check --quiet ./*.sha256
        ls
    "#;
    let made = printed(shell(&folder, "sh", script).arg(project_file("scripts/release.sh")));
    let name = format!("stridescope-{}-{}-linux.tar.gz", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    assert_eq!(made, format!("{name}\n{name}.sha256\n"));
    let read =
        |path: &str| std::fs::read_to_string(folder.join(path)).unwrap_or_else(|_| panic!("no {path}"));
    assert!(read("arguments").starts_with("build --release --locked"));
    assert!(read("arguments").ends_with(" --no-default-features\n"));
    assert!(
        printed(&mut shell(&folder, "sh", "prefix/bin/stridescope --version")).starts_with("stridescope")
    );
    for (path, words) in [
        ("man/man1/stridescope-run.1", "EXAMPLES"),
        ("bash-completion/completions/stridescope", "complete -F"),
        ("zsh/site-functions/_stridescope", "#compdef"),
        ("fish/vendor_completions.d/stridescope.fish", "complete -c"),
        ("doc/stridescope/README.md", "# stridescope"),
        ("doc/stridescope/docs/tutorial.md", "samples/degree_days.c"),
        ("doc/stridescope/samples/degree_days.c", "int main"),
        ("doc/stridescope/LICENSE-MIT", "Permission is hereby granted"),
        ("doc/stridescope/LICENSE-APACHE", "Apache License"),
        ("doc/stridescope/LICENSES-OF-DEPENDENCIES", "leaf-1.0.0: Zlib\n\nCopyright of leaf"),
        ("doc/stridescope/tracer/probe/COPYING", "GNU GENERAL PUBLIC LICENSE"),
        ("doc/stridescope/tracer/probe/README.md", "carries these files as source text"),
    ] {
        assert!(read(&format!("prefix/share/{path}")).contains(words), "{path}");
    }
}

/// The page's own commands, with a fixed cache in place of this CPU's.
#[test]
fn the_tutorial_ends_in_a_proven_fix() {
    let (folder, page) = (Folder::new(), std::fs::read_to_string(project_file("docs/tutorial.md")).unwrap());
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0));
    let script =
        blocks.collect::<String>().replace("stridescope run", &format!("stridescope run --cache {CACHE}"));
    std::os::unix::fs::symlink(project_file("samples"), folder.join("samples")).unwrap();
    let said = printed(&mut shell(&folder, "bash", &format!("exec 2>&1\n{script}")));
    for words in [
        "1. interchange: make `station` the innermost loop",
        " slow.c:10  ",
        "no dependence seen in this run forbids it",
        "\nsame output\n",
        "Findings: 1 fixed.",
        "  agrees\n",
    ] {
        assert!(said.contains(words) && page.contains(words.trim()), "{words}: {said}");
    }
    // gcc keeps the sum in a register and stores it after the inner loop, which is no statement of the user's.
    assert!(!said.contains("statements between the loops"), "{said}");
}
