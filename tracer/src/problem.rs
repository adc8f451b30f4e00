//! Why a source cannot run, and the command that mends it on this distribution.

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}{}", cure.as_ref().map_or(String::new(), |cure| format!("; run `{cure}`")))]
pub struct Problem {
    pub cause: String,
    /// A shell command.
    pub cure: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Distribution {
    Debian,
    Fedora,
    /// Red Hat Enterprise Linux and its rebuilds.
    Enterprise,
    Suse,
    Arch,
}

impl Distribution {
    fn of_this_machine() -> Self {
        Self::described_by(&std::fs::read_to_string("/etc/os-release").unwrap_or_default())
    }

    fn described_by(os_release: &str) -> Self {
        let ids = |key| os_release.lines().filter_map(move |line| line.strip_prefix(key));
        let mut ids = ids("ID=").chain(ids("ID_LIKE=")).flat_map(|value| value.split(['"', '\'', ' ']));
        let known = ids.find_map(|id| match id {
            "rhel" | "centos" | "ol" | "amzn" => Some(Self::Enterprise),
            "fedora" => Some(Self::Fedora),
            "suse" | "opensuse" | "sles" => Some(Self::Suse),
            "arch" => Some(Self::Arch),
            _ => None,
        });
        known.unwrap_or(Self::Debian)
    }

    fn install(self, debian: &str, fedora: &str) -> String {
        let sudo = if nix::unistd::geteuid().is_root() { "" } else { "sudo " };
        match self {
            Self::Debian => format!("{sudo}apt-get install {debian}"),
            Self::Fedora | Self::Enterprise => format!("{sudo}dnf install {fedora}"),
            Self::Suse => format!("{sudo}zypper install {fedora}"),
            // Its packages hold their own development files.
            Self::Arch => format!("{sudo}pacman -S {}", fedora.replace("-devel", "")),
        }
    }

    fn install_valgrind_for_tools(self) -> String {
        match self {
            // No package has the libraries. This needs no root either.
            Self::Enterprise => "conda create -y -p ~/.local/valgrind -c conda-forge valgrind && export PATH=~/.local/valgrind/bin:$PATH".into(),
            Self::Fedora => self.install("valgrind", "valgrind valgrind-devel valgrind-tools-devel"),
            Self::Suse => self.install("valgrind", "valgrind valgrind-devel"),
            Self::Debian | Self::Arch => self.install("valgrind", "valgrind"),
        }
    }
}

impl Problem {
    /// Takes the packages' names in Debian and in Fedora.
    pub fn needs_packages(cause: &str, debian: &str, fedora: &str) -> Self {
        Self { cause: cause.into(), cure: Some(Distribution::of_this_machine().install(debian, fedora)) }
    }

    pub(crate) fn needs_valgrind_for_tools(cause: &str) -> Self {
        Self { cause: cause.into(), cure: Some(Distribution::of_this_machine().install_valgrind_for_tools()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_distribution_gets_packages_that_it_has() {
        for (os_release, perf, tools) in [
            ("ID=ubuntu\nID_LIKE=debian", "apt-get install linux-perf", "apt-get install valgrind"),
            ("VERSION_ID=41\nID=fedora", "dnf install perf", "valgrind-tools-devel"),
            ("ID=\"rhel\"\nID_LIKE=\"fedora\"", "dnf install perf", "-c conda-forge valgrind"),
            ("ID_LIKE=\"rhel centos fedora\"\nID=\"rocky\"", "dnf install perf", "-c conda-forge valgrind"),
            ("ID=manjaro\nID_LIKE=arch", "pacman -S perf", "pacman -S valgrind"),
            (
                "ID=\"opensuse-leap\"\nID_LIKE=\"suse opensuse\"",
                "zypper install perf",
                "valgrind valgrind-devel",
            ),
        ] {
            let distribution = Distribution::described_by(os_release);
            assert!(distribution.install("linux-perf", "perf").ends_with(perf), "{os_release}");
            assert!(distribution.install_valgrind_for_tools().contains(tools), "{os_release}");
        }
    }
}
