//! How a program ends where no `Result` can carry the cause: a `println!` or an allocation that
//! fails, and a signal.

#[cfg(unix)]
pub use unix::remove_on_signal;

/// Makes a failure to print or to allocate an exit with 1, and makes signals remove drafts.
pub fn install_handlers() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        // These are the words with which `println!` and `eprintln!` panic.
        Some(cause) if cause.starts_with("failed printing to std") => {
            use std::io::Write;
            // Standard error may be what has failed.
            let _ = writeln!(std::io::stderr(), "error: {cause}");
            std::process::exit(1)
        }
        _ => report_panic(panic),
    }));
    #[cfg(unix)]
    unix::install_signal_handlers();
}

/// Signals are handled only on Unix.
#[cfg(not(unix))]
pub fn remove_on_signal(_: &std::path::Path) {}

#[cfg(unix)]
mod unix {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::ffi::{CString, c_int};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::ptr;
    use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

    use libc::{SIG_DFL, SIG_IGN, SIGABRT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ};

    /// A link of a list that only grows, and is never freed.
    struct Draft {
        path: CString,
        earlier: *mut Draft,
    }

    static LATEST_DRAFT: AtomicPtr<Draft> = AtomicPtr::new(ptr::null_mut());
    static ALLOCATION_FAILED: AtomicBool = AtomicBool::new(false);

    /// Has the file, or the folder if it is empty, removed if a signal ends the program. The last
    /// one named goes first.
    pub fn remove_on_signal(path: &Path) {
        if let Ok(path) = CString::new(path.as_os_str().as_bytes()) {
            let earlier = ptr::null_mut();
            let draft = Box::leak(Box::new(Draft { path, earlier }));
            LATEST_DRAFT.update(Ordering::AcqRel, Ordering::Acquire, |latest| {
                draft.earlier = latest;
                &raw mut *draft
            });
        }
    }

    pub fn install_signal_handlers() {
        let handler = on_signal as extern "C" fn(c_int) as libc::sighandler_t;
        // SAFETY: the only handler given is `on_signal`, which calls only async-signal-safe
        // functions.
        unsafe {
            // Rust ignores SIGPIPE, but a pipe that `head` has closed should end a program quietly.
            libc::signal(SIGPIPE, handler);
            // A write past `ulimit -f` then fails as one to a full disk does.
            libc::signal(SIGXFSZ, SIG_IGN);
            for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT] {
                // What `nohup` or a shell has chosen to ignore stays ignored.
                if libc::signal(signal, handler) == SIG_IGN {
                    libc::signal(signal, SIG_IGN);
                }
            }
        }
    }

    extern "C" fn on_signal(signal: c_int) {
        const MESSAGE: &str = "error: out of memory\n";
        let mut next = LATEST_DRAFT.load(Ordering::Acquire);
        // SAFETY: POSIX lists these functions as async-signal-safe. `remove_on_signal` stores only
        // links that it has leaked, and the length written is that of `MESSAGE`.
        unsafe {
            while let Some(draft) = next.as_ref() {
                libc::unlink(draft.path.as_ptr());
                libc::rmdir(draft.path.as_ptr());
                next = draft.earlier;
            }
            if signal == SIGABRT && ALLOCATION_FAILED.load(Ordering::Relaxed) {
                libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
                libc::_exit(1);
            }
            libc::signal(signal, SIG_DFL);
            libc::raise(signal);
        }
    }

    /// The system's allocator, which notes a failure. It does not exit by itself, since callers of
    /// `try_reserve` recover. For the others Rust aborts, and stable Rust has no hook before that.
    struct NotingFailures;

    #[global_allocator]
    static ALLOCATOR: NotingFailures = NotingFailures;

    fn noted(memory: *mut u8) -> *mut u8 {
        if memory.is_null() {
            ALLOCATION_FAILED.store(true, Ordering::Relaxed);
        }
        memory
    }

    // SAFETY: each method gives its arguments to `System` and returns its result, both unchanged.
    unsafe impl GlobalAlloc for NotingFailures {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: `GlobalAlloc` requires our caller to pass a size that is not zero.
            noted(unsafe { System.alloc(layout) })
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            // SAFETY: `GlobalAlloc` requires our caller to pass a size that is not zero.
            noted(unsafe { System.alloc_zeroed(layout) })
        }

        unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            // SAFETY: `GlobalAlloc` requires our caller to pass a valid size, and memory of this
            // layout from this allocator, all of which comes from `System`.
            noted(unsafe { System.realloc(memory, layout, size) })
        }

        unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
            // SAFETY: `GlobalAlloc` requires our caller to pass memory of this layout from this
            // allocator, all of which comes from `System`.
            unsafe { System.dealloc(memory, layout) }
        }
    }
}
