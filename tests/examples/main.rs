//! Runs the examples as a user would. `cargo test` builds them; `cargo test --test examples` alone
//! does not, and needs `cargo build --examples` first.

mod arrays;
mod counts;
#[cfg(target_os = "linux")]
mod failures;
mod images;
mod kmeans;
#[cfg(unix)]
mod outputs;
mod single_cell;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

const CHECKED: [&str; 11] = [
    "vec_add",
    "add_one",
    "rgb_to_gray",
    "matmul",
    "stats",
    "normalize",
    "filter2d",
    "heat",
    "edges",
    "kmeans",
    "single_cell",
];

/// An empty working folder.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: impl AsRef<OsStr>) -> PathBuf {
        self.0.path().join(name.as_ref())
    }

    fn put(&self, name: impl AsRef<OsStr>, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// The example that `line` starts with, and the arguments after it.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let name = &[words.next().unwrap(), std::env::consts::EXE_SUFFIX].concat();
        // Beside this program in a bundle, and beside its folder under cargo.
        let here = std::env::current_exe().unwrap().with_file_name("");
        let places = [here.join(name), here.with_file_name("examples").join(name)];
        let program = places.into_iter().find(|file| file.is_file());
        let mut command = Command::new(program.expect("`cargo build --examples` has been run"));
        command.args(words).current_dir(self.0.path());
        command
    }

    /// Asserts success, and gives what was printed.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        String::from_utf8(self.succeed(line).stdout).unwrap()
    }

    /// Asserts success, and gives what was printed on standard error.
    #[track_caller]
    fn notes(&self, line: &str) -> String {
        String::from_utf8(self.succeed(line).stderr).unwrap()
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    /// Asserts a failure with this status and these words, which leaves no file behind.
    #[track_caller]
    fn fail(&self, line: &str, status: i32, words: &[&str]) {
        self.fail_with(self.command(line), status, words);
    }

    fn count_files(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    #[track_caller]
    fn fail_with(&self, mut command: Command, status: i32, words: &[&str]) {
        let (line, before) = (format!("{command:?}"), self.count_files());
        // Files are refused alike on every device, and the simulator starts at once.
        let output = command.env("WARPKIT_DEVICE", "cpu").output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        for word in words {
            assert!(message.contains(word), "{line}: no {word:?} in {message}");
        }
        assert_eq!(self.count_files(), before, "{line} left a file");
    }
}

#[test]
fn with_no_files_each_checks_itself_and_names_its_device() {
    let with_options = [
        "rgb_to_gray --weights matlab",
        "matmul --kernel tiled",
        "stats --axis 1 --ddof 1",
        "normalize --axis 0 --ddof 1 --nan omit --clip 1.5",
    ];
    std::thread::scope(|scope| {
        for line in CHECKED.into_iter().chain(with_options) {
            scope.spawn(move || {
                let printed = Folder::new().run(line);
                assert!(
                    printed.starts_with("device: ") && printed.contains("\nok: "),
                    "{printed}"
                );
            });
        }
    });
}

#[test]
fn each_has_help_and_refuses_bad_usage() {
    let folder = Folder::new();
    for name in CHECKED.into_iter().chain([
        "devices",
        "textbook",
        "custom_kernel",
        "find_bugs",
        "find_slowdowns",
    ]) {
        assert!(folder.run(&format!("{name} --help")).contains("Usage:"));
        folder.fail(
            &format!("{name} --no-such-option"),
            2,
            &["--no-such-option"],
        );
    }
    for line in [
        "rgb_to_gray in",
        "matmul a b",
        "normalize in",
        "edges in",
        "filter2d in taps",
    ] {
        folder.fail(line, 2, &["required"]);
    }
    folder.fail("matmul --kernel fast", 2, &["register-blocked"]);
    folder.fail("stats --axis 2", 1, &["axis 2"]);
    folder.fail("normalize --clip 0", 1, &["clip"]);
}

#[test]
fn a_device_that_cannot_be_had_is_an_error() {
    for device in ["cuda:99", "abacus"] {
        let output = Folder::new()
            .command("vec_add")
            .env("WARPKIT_DEVICE", device)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(output.stdout.is_empty() && output.stderr.starts_with(b"error: "));
    }
}

#[test]
fn devices_lists_a_gpu_or_says_why_not() {
    let printed = Folder::new().run("devices");
    assert!(
        printed.contains("no GPU: ") != printed.contains("driver: CUDA"),
        "{printed}"
    );
    assert!(
        printed.contains("matmul in f32: [Naive, Tiled, RegisterBlocked, Dot]"),
        "{printed}"
    );
}

#[test]
fn custom_kernel_counts_as_the_cpu_does() {
    let printed = Folder::new().run("custom_kernel");
    assert!(
        printed.starts_with("device: ") && printed.contains("match the CPU's"),
        "{printed}"
    );
}

#[test]
fn textbook_checks_and_times_all_six() {
    let printed = Folder::new().run("textbook");
    for kernel in [
        "vec_add",
        "add_one",
        "rgb_to_gray",
        "matmul_tiled",
        "stats",
        "normalize",
    ] {
        assert!(printed.contains(&format!("\n| `{kernel}` | ")), "{printed}");
    }
    assert!(printed.contains("ok: "), "{printed}");
}

#[test]
fn find_bugs_points_at_each_mistake() {
    for bug in [
        "race",
        "out-of-bounds",
        "divergent-barrier",
        "uninitialized-read",
    ] {
        let printed = Folder::new().run(&format!("find_bugs {bug}"));
        assert!(
            printed.contains(".rs:") && printed.contains("thread"),
            "{printed}"
        );
    }
}

#[test]
fn find_slowdowns_points_at_each_line_and_cures_it() {
    // 384 warps: a sector for each lane instead of 4 in all, and 31 conflicts.
    for (slowdown, finding) in [
        ("uncoalesced", "store of 12288 sectors where 1536 would do"),
        ("bank-conflict", "shared load with 11904 bank conflicts"),
    ] {
        let printed = Folder::new().run(&format!("find_slowdowns {slowdown}"));
        let (slow, cured) = printed.split_once("The cure: ").unwrap();
        assert!(slow.starts_with("device: "), "{printed}");
        assert!(
            slow.contains("kernels.rs:") && slow.contains(finding),
            "{printed}"
        );
        assert!(cured.contains("needs a change\n\nok: "), "{printed}");
    }
}

#[test]
fn a_profile_is_printed_at_exit_if_the_variable_asks_for_one() {
    let folder = Folder::new();
    let mut command = folder.command("vec_add");
    let output = command
        .env("WARPKIT_DEVICE", "cpu:profile")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}");
    assert!(
        output
            .stdout
            .starts_with(b"device: CPU simulator (profiled)\n")
    );
    assert_eq!(report.matches("kernel `").count(), 1, "{report}");
    assert!(report.contains("global store"), "{report}");
}
