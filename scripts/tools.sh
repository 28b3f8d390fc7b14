# Sourced by the other scripts: finds or installs what they need, and moves to the repository's root.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/taskwatch"
TARGET="$(realpath -m "${CARGO_TARGET_DIR:-target}" 2>/dev/null || echo "${CARGO_TARGET_DIR:-$PWD/target}")"
WASM=wasm32-unknown-unknown

has_command() { command -v "$1" >/dev/null; }

fail() {
  echo "$1" >&2
  exit 1
}

# Installs conda-forge packages into a directory of the cache, once, and puts it first on PATH.
install_with_conda() {
  local directory="$CACHE/$1"
  shift
  [ -d "$directory/bin" ] || { has_command micromamba && micromamba create -y -q -p "$directory" -c conda-forge "$@"; } || return
  export PATH="$directory/bin:$PATH"
}

# Installs Debian packages, only as root, as in CI: these scripts never ask for a password.
install_with_apt() {
  [ "$(id -u)" = 0 ] && has_command apt-get && apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# Cargo itself rejects a Rust that is too old.
require_rust() {
  has_command rustc && [ -d "$(rustc --print target-libdir --target $WASM)" ] && return
  has_command rustup && rustup target add $WASM ||
    fail "Taskwatch needs Rust 1.100 or later with the $WASM target. Install rustup (https://rustup.rs), then: rustup target add $WASM"
}

require_node() {
  has_command npm && (($(node -p 'parseInt(process.versions.node)') >= 26)) || install_with_conda node-26 nodejs=26 ||
    fail "Install Node.js 26 or later."
}

require_chromium() {
  has_command chromium || install_with_apt chromium || (cd end2end && npx playwright install chromium) || fail "Install Chromium."
}

require_postgres() {
  has_command initdb && return
  compgen -G "/usr/lib/postgresql/*/bin/initdb" >/dev/null || install_with_apt postgresql || {
    install_with_conda postgres postgresql || fail "Install PostgreSQL, so that initdb is on PATH."
    return
  }
  PATH="$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1):$PATH"
}

require_seaweedfs() {
  has_command weed || install_with_conda seaweedfs seaweedfs || fail "Install SeaweedFS (https://github.com/seaweedfs/seaweedfs), so that weed is on PATH."
}

require_cargo_deny() {
  has_command cargo-deny || install_with_conda cargo-deny cargo-deny || fail "Install cargo-deny: cargo install --locked cargo-deny"
}

require_leptosfmt() {
  local directory="$CACHE/leptosfmt"
  export PATH="$PATH:$directory/bin"
  has_command leptosfmt || cargo install -q --locked --debug --root "$directory" leptosfmt@0.1.33
}

require_schemathesis() {
  local directory="$CACHE/schemathesis"
  [ -x "$directory/bin/schemathesis" ] || { python3 -m venv "$directory" && "$directory/bin/pip" install -q schemathesis==4.32.5; } ||
    fail "Install Python 3.10 or later, with venv."
  export PATH="$PATH:$directory/bin"
}

# Prints $1 free ports below the ephemeral range, so that a server can restart on the same one.
find_free_ports() {
  local port=$((10000 + RANDOM % 20000)) remaining=$1
  while ((remaining)); do
    port=$((port + 1))
    (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null || { echo -n "$port "; remaining=$((remaining - 1)); }
  done
  echo
}
