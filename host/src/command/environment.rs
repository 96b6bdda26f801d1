//! Chooses the variables that a command sees: all of the user's but secrets and those that lead outside.

use std::env;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::Policy;
use crate::access::Command;
use crate::secrets::Redactor;

// Each list holds upper-case names, where a `*` at either end stands for anything.

/// These pass even if their value holds a known secret, which may be as common as the user's name.
const ORDINARY: &str = "PATH HOME PWD OLDPWD USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM NO_COLOR CI \
    XDG_CACHE_HOME XDG_CONFIG_* XDG_DATA_* XDG_STATE_HOME SOURCE_DATE_EPOCH \
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH \
    PKG_CONFIG_* CMAKE_* SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET NIX_* \
    CARGO_* RUST* PYTHON* PYENV_* PYTEST_* PIP_* UV_* VIRTUAL_ENV CONDA_* \
    NODE_* NVM_* NPM_CONFIG_* YARN_* PNPM_HOME COREPACK_* VOLTA_HOME ASDF_* MISE_* \
    GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GOSUMDB GOTOOLCHAIN CGO_* \
    JAVA_HOME GRADLE_USER_HOME MAVEN_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_* \
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM \
    GIT_SSL_CAINFO GIT_SSL_CAPATH *SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE *_CA_CERTS";

/// The user's own proxy, which only a command with the whole network can reach.
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY *_HTTP_PROXY *_HTTPS_PROXY NPM_CONFIG_PROXY";

/// These would run code in each shell, or undo what the host sets.
const UNWANTED: &str = "BASH_ENV ENV BASH_FUNC_* SHELLOPTS BASHOPTS CDPATH COFFERDAM_* TMP TEMP \
    GIT_CONFIG_COUNT GIT_CONFIG_KEY_* GIT_CONFIG_VALUE_* GIT_CONFIG_PARAMETERS GIT_ASKPASS SSH_ASKPASS";

/// With these, package managers give up at the first refusal.
const NO_RETRIES: [&str; 4] =
    ["CARGO_NET_RETRY", "PIP_RETRIES", "UV_HTTP_RETRIES", "npm_config_fetch_retries"];

/// Variables that locate the user's SSH agent, desktop and the like. Only an unconfined command gets them.
const SESSION: &str = "SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GNUPGHOME DOCKER_HOST KUBECONFIG \
    DISPLAY WAYLAND_DISPLAY XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS";

/// Matched against each word of a name, so that `GIT_AUTHOR_NAME` is not taken for `AUTH`.
const SECRET_WORDS: &str = "*TOKEN* *SECRET* *PASSWORD* *PASSWD* *CREDENTIAL* *KEY PASS \
    PASSPHRASE *AUTH AUTHIDENT AUTHORIZATION COOKIE OTP PAT PW *PWD SALT DSN WEBHOOK *KEYS";

/// The folder that a variable of this process names, if it is an absolute path.
pub fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// A command's variables. If a name appears twice, the later entry wins.
pub struct Environment {
    pub variables: Vec<(OsString, OsString)>,
    /// The user's variables that `commands.env` could add.
    pub withheld: Vec<String>,
}

impl Environment {
    pub fn new(policy: &Policy, command: &Command, redactor: &Redactor, temp: &Path) -> Self {
        let mut environment = Self { variables: Vec::new(), withheld: Vec::new() };
        for (name, value) in env::vars_os() {
            let text = name.to_string_lossy().into_owned();
            let is_secret = policy.secret_env.contains(&text);
            if policy.env.contains(&text)
                || !is_secret && passes(command, &text, &value.to_string_lossy(), redactor)
            {
                environment.variables.push((name, value));
            } else if !listed(PROXIES, &text.to_ascii_uppercase()) && !listed(UNWANTED, &text) {
                environment.withheld.push(text);
            }
        }
        environment.set("TMPDIR", temp);
        // Nobody is there to answer a prompt, close an editor or leave a pager.
        for (name, value) in [("GIT_TERMINAL_PROMPT", "0"), ("GIT_EDITOR", "true"), ("GIT_PAGER", "cat")] {
            environment.set(name, value);
        }
        if command.read_only {
            environment.set("GIT_OPTIONAL_LOCKS", "0");
        }
        environment
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    /// Sends requests to the host's proxy. `is_closed` says that it will refuse them all.
    pub fn use_proxy(&mut self, proxy: SocketAddr, is_closed: bool) {
        let address = format!("http://{proxy}");
        for name in
            ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"]
        {
            self.set(name, &address);
        }
        // These win over a proxy in `.npmrc` or in Cargo's config.
        for name in ["npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY"] {
            self.set(name, &address);
        }
        for name in ["NO_PROXY", "no_proxy"] {
            self.set(name, "localhost,127.0.0.1,::1,0.0.0.0");
        }
        self.set("NODE_USE_ENV_PROXY", "1");
        let java = ["http", "https"].map(|scheme| {
            format!("-D{scheme}.proxyHost={} -D{scheme}.proxyPort={}", proxy.ip(), proxy.port())
        });
        let own = self.variables.iter().find(|(name, _)| name == "JAVA_TOOL_OPTIONS");
        let own = own.map(|(_, value)| format!("{} ", value.display())).unwrap_or_default();
        self.set(
            "JAVA_TOOL_OPTIONS",
            format!("{own}{} -Daether.connector.http.useSystemProperties=true", java.join(" ")),
        );
        if is_closed {
            NO_RETRIES.into_iter().for_each(|name| self.set(name, "0"));
        }
    }

    /// The absolute paths that the variables name, such as the folders of `PATH`.
    pub fn paths(&self) -> Vec<PathBuf> {
        let lists =
            self.variables.iter().filter(|(name, _)| name != "TMPDIR" && name != "OLDPWD" && name != "PWD");
        lists.flat_map(|(_, value)| env::split_paths(value)).filter(|path| path.is_absolute()).collect()
    }
}

fn passes(command: &Command, name: &str, value: &str, redactor: &Redactor) -> bool {
    let upper = name.to_ascii_uppercase();
    let is_online = command.network || command.unconfined;
    if listed(SESSION, &upper) {
        return command.unconfined;
    }
    if listed(PROXIES, &upper) {
        return is_online;
    }
    if listed(UNWANTED, &upper)
        || !listed("PWD OLDPWD", &upper) && upper.split('_').any(|word| listed(SECRET_WORDS, word))
    {
        return false;
    }
    // The address of a package index may hold a login, which a download outside the proxy needs.
    let holds_login = value.contains("://") && value.contains('@');
    if listed(ORDINARY, &upper) { is_online || !holds_login } else { *redactor.redact(value) == *value }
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

    fn passes_to(flag: &str, name: &str, value: &str) -> bool {
        let command = Command {
            line: String::new(),
            read_only: false,
            network: flag == "network",
            unconfined: flag == "unconfined",
        };
        passes(&command, name, value, &Redactor::new(["tulip".into()], &[]).unwrap())
    }

    #[test]
    fn ordinary_variables_pass() {
        for name in
            ["PATH", "PWD", "npm_config_cache", "GIT_AUTHOR_NAME", "DJANGO_SETTINGS_MODULE", "DATABASE_URL"]
        {
            assert!(passes_to("", name, "x"), "{name}");
        }
        assert!(passes_to("", "HOME", "/home/tulip"));
    }

    #[test]
    fn secrets_stay_out_even_unconfined() {
        for name in ["OPENAI_API_KEY", "CARGO_REGISTRY_TOKEN", "npm_config__auth", "MYSQL_PWD", "BASH_ENV"] {
            assert!(!passes_to("unconfined", name, "x"), "{name}");
        }
        for value in ["a tulip", "postgres://app:k3y-h0le@db/app"] {
            assert!(!passes_to("unconfined", "OTHER", value), "{value}");
        }
    }

    #[test]
    fn proxies_and_addresses_with_logins_need_network() {
        for name in ["https_proxy", "PIP_INDEX_URL"] {
            assert!(passes_to("network", name, "http://u:p@example.com"));
            assert!(!passes_to("", name, "http://u:p@example.com"));
        }
    }
}
