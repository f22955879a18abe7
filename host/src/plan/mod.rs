//! Pure choices: from a problem and a device to a kernel and its grid.
