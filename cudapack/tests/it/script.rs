//! The API for build scripts, through real cargo builds.
