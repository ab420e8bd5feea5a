#!/bin/sh
# rustdoc with JSON output, for `cargo xtask semver`. The format is unstable, so it needs
# RUSTC_BOOTSTRAP. Set for cargo as a whole, that variable would rebuild most dependencies.
RUSTC_BOOTSTRAP=1 exec rustdoc -Z unstable-options --output-format json \
    --document-private-items --document-hidden-items --cap-lints allow "$@"
