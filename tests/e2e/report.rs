//! `report` on traces and on gprof's listings, the page in a browser, and the call graph for Graphviz.

use serde_json::json;

use crate::study::{SECTIONS, find};
use crate::support::{DB, Folder, refusal, succeed, text};

const CHROMIUM_FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--user-data-dir=browser",
];

/// Opens the folder's report in headless Chromium, and checks the page as the browser understood it.
pub fn check_in_browser(folder: &Folder, sections: &[&str]) {
    succeed(&mut folder.stridescope(&["report", DB, "-o", "page.html"]));
    if folder.command("chromium").arg("--version").output().is_err() {
        return crate::support::say_uninstalled("chromium");
    }
    let browse = |action: &str| {
        let mut command = folder.command("chromium");
        command.args(CHROMIUM_FLAGS).args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        text(
            &succeed(command.arg(action).arg(format!("file://{}", folder.join("page.html").display())))
                .stdout,
        )
    };
    let page = browse("--dump-dom");
    for name in sections {
        let section =
            page.split(&format!("<section id=\"{name}\">")).nth(1).unwrap_or_else(|| panic!("no {name}"));
        assert!(section.split("</h2>").nth(1).unwrap().starts_with("\n<p class=\"conclusion"), "{name}");
    }
    assert!(
        page.contains("<title>Performance report")
            && page.contains("&lt;script&gt;")
            && page.contains("<svg")
    );
    for foreign in ["<script", "<img", " src=", "href=\"http", "url(", "NaN"] {
        assert!(!page.contains(foreign), "{foreign}");
    }
    browse("--print-to-pdf=page.pdf");
    assert!(std::fs::read(folder.join("page.pdf")).unwrap().starts_with(b"%PDF"));
}

/// The call graph, as Graphviz draws it.
fn drawn(folder: &Folder) -> String {
    succeed(&mut folder.stridescope(&["export", DB, "--format", "dot", "-o", "graph.dot"]));
    text(&succeed(folder.command("dot").args(["-Tsvg", "graph.dot"])).stdout)
}

#[test]
fn a_plain_trace_has_its_findings_and_names_what_is_missing() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("samples/heat.c", &[]), "600"]);
    let report = &folder.json("report", &[])["sections"];
    for name in SECTIONS {
        let has_result = ["summary", "profile", "memory"].contains(&name);
        assert_eq!(report[name]["status"], if has_result { "ok" } else { "unavailable" }, "{name}");
        assert_eq!(report[name]["reason"].is_null(), has_result, "{name}");
    }
    assert_eq!(report["memory"]["findings"], folder.json("analyze", &[])["findings"]);
    assert_eq!(report["memory"]["overlaps"], folder.json("clusters", &[])["overlaps"]);
    assert!(
        report["summary"]["actions"][0]["text"].as_str().unwrap().contains("make `x` the innermost loop")
    );
    succeed(&mut folder.stridescope(&["report"]));
    let page = std::fs::read_to_string(folder.join("stridescope.html")).unwrap();
    assert!(page.contains("Miss ratio by cache size") && page.contains("which code touches which data"));
    assert!(drawn(&folder).contains(">step<"));
    assert!(refusal(&mut folder.stridescope(&["report", DB, "-o", DB]), 2).contains("left alone"));
    assert!(
        refusal(&mut folder.stridescope(&["report", "stridescope.html"]), 2)
            .contains("not a stridescope trace")
    );
}

#[test]
fn gprof_s_own_listing_is_imported_and_names_stay_text() {
    let folder = Folder::new();
    succeed(folder.command(&folder.build("tests/programs/particles.c", &["-pg"])).arg("100000"));
    let listing = text(&succeed(folder.command("gprof").args(["particles", "gmon.out"])).stdout);
    let name = r#"<script>"a\N&lt;"];"#;
    std::fs::write(folder.join("listing.txt"), listing.replace("push", name)).unwrap();
    succeed(&mut folder.stridescope(&["import", "listing.txt"]));
    let profile = &folder.json("report", &[])["sections"]["profile"];
    assert_eq!(find(&profile["functions"], "name", name)["calls"], 40);
    let edge = find(&profile["edges"], "calls", 40);
    let ends = ["caller", "callee"]
        .map(|end| profile["functions"][edge[end].as_u64().unwrap() as usize]["name"].clone());
    assert_eq!(ends, ["simulate", name]);
    assert!(drawn(&folder).contains(r">&lt;script&gt;&quot;a\N&amp;lt;&quot;];<"));
    check_in_browser(&folder, &["summary", "profile"]);

    assert!(refusal(&mut folder.stridescope(&["import", "gmon.out"]), 2).contains("gprof PROGRAM gmon.out"));
    std::fs::write(folder.join("cut.txt"), &listing[..listing.find("push").unwrap()]).unwrap();
    assert!(refusal(&mut folder.stridescope(&["import", "cut.txt"]), 2).contains("line 6"));
    assert_eq!(folder.json("report", &[])["sections"]["profile"], *profile);
}

#[test]
fn gprof_s_listing_of_ten_thousand_functions_is_read_and_few_samples_are_named() {
    let folder = Folder::new();
    // A compiler would take a minute over so many functions.
    let function = |name: &str, body: &str| {
        format!(
            ".globl {name}; .type {name}, @function\n\
             {name}: push %rbp; mov %rsp, %rbp; call *mcount@GOTPCREL(%rip)\n{body}pop %rbp; ret\n"
        )
    };
    let calls: String = (0..10_010).map(|index| format!("call f{index}; .fill 40, 1, 0x90\n")).collect();
    let callees: String = (0..10_010).map(|index| function(&format!("f{index}"), "")).collect();
    std::fs::write(folder.join("a.s"), callees + &function("main", &(calls + "xor %eax, %eax\n"))).unwrap();
    succeed(folder.command("sh").args(["-c", "gcc -pg a.s && ./a.out && gprof -b a.out > listing.txt"]));
    succeed(&mut folder.stridescope(&["import", "listing.txt"]));
    let edges = folder.json("report", &[])["sections"]["profile"]["edges"].take();
    assert_eq!(edges.as_array().unwrap().len(), 10_010);

    let flat = "Each sample counts as 0.01 seconds.\ntime seconds seconds calls s/call s/call name\n\
                66.67 0.02 0.02 solve\n33.33 0.03 0.01 setup\n";
    std::fs::write(folder.join("listing.txt"), flat).unwrap();
    let said = text(&succeed(&mut folder.stridescope(&["import", "listing.txt"])).stderr);
    assert!(said.contains("only 3 samples") && said.contains("too few"), "{said}");
}

#[test]
fn other_people_s_listings_give_their_counted_answers() {
    let Some(formats) = crate::support::published_file(".") else { return };
    let folder = Folder::new();
    let import = |name: &str| {
        succeed(folder.stridescope(&["import"]).arg(formats.join(format!("gprof-{name}.txt"))));
        folder.json("report", &[])["sections"]["profile"].take()
    };
    for (name, seconds, hottest, calls) in [
        ("gnu1", 0.33, "find_char_unquote", 23480),
        ("gnu2", 1.93, "write", 131073),
        ("val3_gprof", 5.21, "cycfn2", 2),
        ("cycle", 1.93, "b", 3),
    ] {
        let profile = import(name);
        assert!((profile["seconds"].as_f64().unwrap() - seconds).abs() < 1e-9, "{name}");
        assert_eq!(
            [&profile["functions"][0]["name"], &profile["functions"][0]["calls"]],
            [&json!(hottest), &json!(calls)]
        );
    }
    assert!(drawn(&folder).contains(">main<"));
    // The distinct names in the flat profile and the call graph together. A cycle is no function.
    for (name, functions) in [("gnu1", 153), ("gnu2", 94), ("val3_gprof", 3)] {
        assert_eq!(import(name)["functions"].as_array().unwrap().len(), functions, "{name}");
    }
    assert_eq!(import("issue88")["status"], "unavailable");
}
