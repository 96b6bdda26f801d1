//! Chooses the variables that a command sees.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::caches;
use super::job::Job;

// Each list holds upper-case names, where a `*` at either end stands for anything.

const ORDINARY: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM NO_COLOR CI \
    XDG_CACHE_HOME XDG_CONFIG_* XDG_DATA_* XDG_STATE_HOME SOURCE_DATE_EPOCH \
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH \
    PKG_CONFIG_* CMAKE_* SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET NIX_* \
    CARGO_* RUST* PYTHON* PYENV_* PYTEST_* PIP_* UV_* VIRTUAL_ENV CONDA_* \
    NODE_* NVM_* NPM_CONFIG_* YARN_* PNPM_HOME COREPACK_* VOLTA_HOME ASDF_* MISE_* \
    GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GOSUMDB GOTOOLCHAIN CGO_* \
    JAVA_HOME GRADLE_USER_HOME MAVEN_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_* \
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM \
    GIT_SSL_CAINFO GIT_SSL_CAPATH *SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE *_CA_CERTS";

const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

/// Variables that locate the user's SSH agent, desktop and the like. Only an unconfined command gets them.
const SESSION: &str = "SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GNUPGHOME DOCKER_HOST KUBECONFIG \
    DISPLAY WAYLAND_DISPLAY XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS";

/// Matched against each word of a name, so that `GIT_AUTHOR_NAME` is not taken for `AUTH`.
const SECRET_WORDS: &str = "*TOKEN* *SECRET* *PASSWORD* *PASSWD* *CREDENTIAL* *KEY PASS \
    PASSPHRASE *AUTH AUTHIDENT AUTHORIZATION COOKIE OTP PAT";

/// The folder that a variable of this process names, if it is an absolute path.
pub fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// The command's whole environment. If a name appears twice, the later entry wins.
pub fn for_command(job: &Job, temp: &Path) -> Vec<(OsString, OsString)> {
    let mut variables: Vec<(OsString, OsString)> = env::vars_os()
        .filter(|(name, value)| passes(job, &name.to_string_lossy(), &value.to_string_lossy()))
        .collect();
    let mut paths = vec![("TMPDIR", temp.to_owned())];
    if !job.unconfined {
        paths.extend(caches::stand_ins(temp));
    }
    variables.extend(paths.into_iter().map(|(name, path)| (name.into(), path.into())));
    // Nobody is there to answer a prompt or close an editor.
    variables.push(("GIT_TERMINAL_PROMPT".into(), "0".into()));
    variables.push(("GIT_EDITOR".into(), "true".into()));
    if job.read_only {
        variables.push(("GIT_OPTIONAL_LOCKS".into(), "0".into()));
    }
    variables
}

fn passes(job: &Job, name: &str, value: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    if job.policy.env.iter().any(|named| named == name) || job.unconfined && listed(SESSION, &upper) {
        return true;
    }
    if upper.split('_').any(|word| listed(SECRET_WORDS, word)) {
        return false;
    }
    // The address of a proxy or an index may hold a login, which only a download needs.
    let online = job.network || job.unconfined;
    let holds_login = value.contains("://") && value.contains('@');
    listed(ORDINARY, &upper) && (online || !holds_login) || online && listed(PROXIES, &upper)
}

fn listed(patterns: &str, name: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| {
        let core = pattern.trim_matches('*');
        match (pattern.starts_with('*'), pattern.ends_with('*')) {
            (true, true) => name.contains(core),
            (true, false) => name.ends_with(core),
            (false, true) => name.starts_with(core),
            (false, false) => name == core,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolchain_and_certificate_variables_pass() {
        for name in ["PATH", "RUSTUP_HOME", "npm_config_cache", "CURL_CA_BUNDLE", "GIT_AUTHOR_NAME"] {
            assert!(passes(&Job::default(), name, "x"), "{name}");
        }
    }

    #[test]
    fn secret_and_unknown_names_stay_out_even_unconfined() {
        let job = Job { unconfined: true, ..Job::default() };
        for name in [
            "OPENAI_API_KEY",
            "CARGO_REGISTRY_TOKEN",
            "npm_config__authToken",
            "npm_config__auth",
            "UV_PUBLISH_PASSWORD",
            "DATABASE_URL",
            "BASH_ENV",
        ] {
            assert!(!passes(&job, name, "x"), "{name}");
        }
    }

    #[test]
    fn proxies_and_addresses_with_logins_need_network() {
        let online = Job { network: true, ..Job::default() };
        for name in ["https_proxy", "PIP_INDEX_URL"] {
            assert!(passes(&online, name, "http://u:p@example.com"));
            assert!(!passes(&Job::default(), name, "http://u:p@example.com"));
        }
    }

    #[test]
    fn a_variable_that_the_user_names_passes() {
        let mut job = Job::default();
        job.policy.env.push("DATABASE_URL".into());
        assert!(passes(&job, "DATABASE_URL", "x"));
    }
}
