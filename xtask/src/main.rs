//! Build tasks of the warpkit workspace.

fn main() {}
